"""The base class of both embedded servers: a child process with a directory, a port and a log."""

import hashlib
import os
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, ClassVar

from agentic_sdk.cli.ports import ReservedPort
from orchestrator_cli.embedded.errors import EmbeddedError, explaining_os_errors
from orchestrator_cli.embedded.orphans import end_tagged_processes
from orchestrator_cli.embedded.programs import Program, locate

HOST = "127.0.0.1"
START_SECONDS = 120
STOP_SECONDS = 15
INHERITED_VARIABLES = ("PATH", "LD_LIBRARY_PATH")


class ServerProcess(ABC):
    """A server whose address stays the same however often it is stopped, killed and started."""

    name: ClassVar[str]
    program: ClassVar[Program]

    def __init__(self, data_dir: Path) -> None:
        self.directory = data_dir.resolve() / self.name.lower()
        self.log_path = self.directory / "server.log"
        self._held = ReservedPort()
        self.port = self._held.number
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        if self._process is None:
            raise EmbeddedError(f"{self.name} is not running. Start it first.")
        return self._process.pid

    def start(self) -> None:
        """Return once the server takes requests. Whatever is left of an earlier one is ended."""
        start_together([self])

    def stop(self) -> None:
        stop_together([self])

    def exited(self) -> str | None:
        if self._process is None or (status := self._process.poll()) is None:
            return None
        ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return f"{self.name} {ending}. Its log is {self.log_path}"

    @abstractmethod
    def _launch(self, executable: Path) -> None:
        """Spawn the server with `_tag` on its command line."""

    @abstractmethod
    def _is_ready(self) -> bool: ...

    @property
    def _tag(self) -> str:
        """Marks this directory's processes. It survives a rename, and a copy gets another."""
        status = self.directory.stat()
        identity = f"{status.st_dev}:{status.st_ino}".encode()
        return f"orchestrator-{hashlib.sha256(identity).hexdigest()[:16]}"

    def _spawn(
        self,
        command: Sequence[str | Path],
        stdin: IO[str] | int = subprocess.DEVNULL,
        **options: Any,
    ) -> "subprocess.Popen[bytes]":
        # Our secrets, and the user's PG* and TEMPORAL_* settings, stay out of the servers.
        environment = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
        with self.log_path.open("ab") as log:
            self._process = subprocess.Popen(
                command,
                stdin=stdin,
                stdout=log,
                stderr=log,
                env={**environment, "HOME": str(self.directory)},
                start_new_session=True,  # Out of reach of the terminal's Ctrl-C.
                **options,
            )
        return self._process

    def _failure(self, summary: str) -> EmbeddedError:
        last_lines = self.log_path.read_text(errors="replace").strip().splitlines()[-10:]
        return EmbeddedError("\n  ".join([f"{summary}, which ends:", *last_lines]))

    def _begin(self, executable: Path) -> None:
        with explaining_os_errors(
            f"start {self.name} in {self.directory}",
            "Choose a data directory that you own, and check that the program can be run.",
        ):
            self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._clear_away()
            if self.log_path.exists():
                self.log_path.replace(self.log_path.with_name("previous.log"))
            self._launch(executable)

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self._is_ready():
            if ending := self.exited():
                raise self._failure(ending)
            if time.monotonic() > deadline:
                raise self._failure(
                    f"{self.name} was not ready in {START_SECONDS} s. Its log is {self.log_path}"
                )
            time.sleep(0.02)

    def _clear_away(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None
        if self.directory.exists():
            end_tagged_processes(self.program.executable, self._tag)


def start_together(
    servers: Sequence[ServerProcess], meanwhile: Callable[[], object] = lambda: None
) -> None:
    executables = [locate(server.program) for server in servers]
    try:
        for server, executable in zip(servers, executables, strict=True):
            server._begin(executable)
        meanwhile()
        for server in servers:
            server._wait_until_ready()
    except BaseException:
        stop_together(servers)
        raise


def stop_together(servers: Sequence[ServerProcess]) -> None:
    running = {server: server._process for server in servers if server._process is not None}
    try:
        for process in running.values():
            process.send_signal(signal.SIGINT)
        for process in running.values():
            process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        pass  # Both keep a write-ahead log, so killing them loses nothing.
    finally:
        for server in running:
            server._clear_away()
