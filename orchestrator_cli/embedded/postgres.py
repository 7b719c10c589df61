"""PostgreSQL on a loopback port, behind a generated password."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO

from agentic_sdk.cli.local import is_root
from orchestrator_cli.embedded.errors import EmbeddedError
from orchestrator_cli.embedded.process import HOST, ServerProcess
from orchestrator_cli.embedded.programs import POSTGRES, PROGRAMS_SETTING

ROLE = "orchestrator"
UNPRIVILEGED_USER = "nobody"
LOCALE = "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8"
SETTINGS = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",  # A socket's path is limited to about 100 bytes.
    "max_connections": "200",
}


class Postgres(ServerProcess):
    name = "PostgreSQL"
    program = POSTGRES

    def __init__(self, data_dir: Path) -> None:
        super().__init__(data_dir)
        self._cluster = self.directory / "data"
        self._lock_file = self._cluster / "postmaster.pid"
        self._password_file = self.directory / "password"
        self._password = ""

    @property
    def database_url(self) -> str:
        """Known once the server has started."""
        return f"postgresql://{ROLE}:{self._password}@{HOST}:{self.port}/postgres"

    @property
    def has_data(self) -> bool:
        return self._cluster.exists()

    def url_while_another_runs_it(self) -> str:
        if not self._is_ready():
            raise EmbeddedError(f"PostgreSQL in {self.directory} is not ready. Try again.")
        self.port = int(self._lock_file.read_text().splitlines()[3])
        self._password = self._password_file.read_text().strip()
        return self.database_url

    def _launch(self, executable: Path) -> None:
        if not self._cluster.exists():
            self._create_cluster(executable.with_name("initdb"))
        self._password = self._password_file.read_text().strip()
        # PostgreSQL takes a zombie or a reused id in this file for a running server. Its own
        # check on shared memory still keeps two servers off one cluster.
        self._lock_file.unlink(missing_ok=True)
        # The cluster's name appears in the title of every process that the server forks.
        settings = {**SETTINGS, "port": self.port, "cluster_name": self._tag}
        options = [f"--{name}={value}" for name, value in settings.items()]
        self._spawn_in(self._cluster, executable, options)

    def _is_ready(self) -> bool:
        try:
            return self._lock_file.read_bytes().rstrip().endswith(b"\nready")
        except FileNotFoundError:
            return False

    def _create_cluster(self, initdb: Path) -> None:
        """Build the cluster aside, so that an interrupted attempt is never taken for one."""
        for abandoned in self.directory.glob("creating-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        draft = Path(tempfile.mkdtemp(prefix="creating-", dir=self.directory))
        password = secrets.token_hex(24)
        with self._password_file.open("w") as saved:
            self._password_file.chmod(0o600)
            print(password, file=saved, flush=True)
            os.fsync(saved.fileno())
        with tempfile.TemporaryFile("w+") as handed_over:
            handed_over.write(password)
            handed_over.seek(0)
            if is_root():
                owner = _unprivileged_ids()
                os.chown(draft, *owner)
                os.fchown(handed_over.fileno(), *owner)
            options = [f"--username={ROLE}", "--pwfile=/dev/stdin", "--auth=scram-sha-256"]
            options += ["--encoding=UTF8", f"--locale={LOCALE}", "--no-instructions"]
            if self._spawn_in(draft, initdb, options, stdin=handed_over).wait() != 0:
                raise self._failure(f"initdb failed. Its log is {self.log_path}")
        draft.rename(self._cluster)

    def _spawn_in(
        self,
        cluster: Path,
        executable: Path,
        options: list[str],
        stdin: IO[str] | int = subprocess.DEVNULL,
    ) -> "subprocess.Popen[bytes]":
        if not is_root():
            return self._spawn([executable, "-D", cluster, *options], stdin, cwd=cluster)
        # PostgreSQL refuses to run as root, and the cluster's parents are closed to everyone
        # else. The child reaches it through an inherited descriptor, without passing them.
        owner = cluster.stat()
        if owner.st_uid == 0:
            raise EmbeddedError(
                f"PostgreSQL cannot run on files that root owns. "
                f"Run: chown -R {UNPRIVILEGED_USER}: '{cluster}'"
            )
        descriptor = os.open(cluster, os.O_DIRECTORY)
        try:
            return self._spawn(
                [executable, "-D", f"/proc/self/fd/{descriptor}", *options],
                stdin,
                cwd="/",
                pass_fds=[descriptor],
                user=owner.st_uid,
                group=owner.st_gid,
                extra_groups=[],
            )
        except PermissionError as error:
            raise EmbeddedError(
                f"PostgreSQL refuses to run as root, and other users cannot run {executable}. "
                f"Point {PROGRAMS_SETTING} or ORCHESTRATOR_CACHE_DIR at a directory that "
                "everyone can read, or run as an ordinary user."
            ) from error
        finally:
            os.close(descriptor)


def _unprivileged_ids() -> tuple[int, int]:
    if sys.platform == "linux":
        import pwd

        with suppress(KeyError):
            account = pwd.getpwnam(UNPRIVILEGED_USER)
            return account.pw_uid, account.pw_gid
    raise EmbeddedError(
        "PostgreSQL refuses to run as root, and handing it to another user needs Linux and an "
        f"account named '{UNPRIVILEGED_USER}'. Run as an ordinary user."
    )
