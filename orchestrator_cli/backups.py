"""Backs up and restores with pg_dump and pg_restore. A restore needs nothing from Temporal."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from orchestrator.infra.db.urls import parse_url
from orchestrator.operations.retention.tables import Continuity
from orchestrator_cli.embedded import Postgres, embedded_servers, locate
from orchestrator_cli.embedded.errors import DirectoryInUse, explaining_os_errors
from orchestrator_cli.embedded.programs import POSTGRES
from orchestrator_cli.settings import Settings, StartupError

_ARCHIVE_MARK = b"PGDMP"
_COUNT_TABLES = "select count(*) from pg_tables where schemaname = current_schema()"


def save(settings: Settings, data_dir: Path, file: Path) -> None:
    if not settings.database_url and not Postgres(data_dir).has_data:
        raise StartupError(
            f"{data_dir} holds no database. Give --data-dir, or set ORCHESTRATOR_DATABASE_URL."
        )
    with (
        _database(settings, data_dir) as url,
        explaining_os_errors(f"write {file}", "Choose a folder that you can write to."),
        tempfile.TemporaryDirectory(dir=file.parent) as folder,
    ):
        # Write to a temporary file, so that a failure leaves an earlier backup intact.
        draft = Path(folder, "backup")
        draft.touch(0o600)
        left_out = f"--exclude-table-data={Continuity.__tablename__}"
        _run("pg_dump", url, "--format=custom", left_out, f"--file={draft}")
        draft.replace(file)


def load(settings: Settings, data_dir: Path, file: Path) -> None:
    with file.open("rb") as opened:
        if opened.read(len(_ARCHIVE_MARK)) != _ARCHIVE_MARK:
            raise StartupError(f"{file} is not a backup. Give what `orchestrator backup` wrote.")
    # Without the key, `serve` would generate a new one, which could neither decrypt the stored
    # secrets nor seal the audit trail.
    if not (settings.database_url or settings.secret_key or (data_dir / "secret-key").exists()):
        raise StartupError(
            f"The backup needs its secret key. Copy the file `secret-key` into {data_dir}, "
            "or set ORCHESTRATOR_SECRET_KEY."
        )
    with _database(settings, data_dir) as url:
        if int(_run("psql", url, "--no-psqlrc", "--tuples-only", f"--command={_COUNT_TABLES}")):
            raise StartupError(
                "That database has tables, and a restore overwrites nothing. "
                "Choose an empty database, or a new --data-dir."
            )
        options = ("--single-transaction", "--no-owner", "--no-privileges", "--no-comments")
        _run("pg_restore", url, *options, str(file.resolve()))


@contextmanager
def _database(settings: Settings, data_dir: Path) -> Iterator[str]:
    with ExitStack() as stack:
        if settings.database_url:
            url = parse_url(settings.database_url.get_secret_value()).for_libpq
        else:
            try:
                started = embedded_servers(data_dir, postgres=True, temporal=False)
                url = stack.enter_context(started).database_url or ""
            except DirectoryInUse:
                url = Postgres(data_dir).url_while_another_runs_it()
        yield url


def _run(program: str, url: str, *options: str) -> str:
    # Pass the password in the environment, since any local user can read a command line.
    password = urlsplit(url).password
    without = url.replace(f":{password}@", "@", 1) if password else url
    finished = subprocess.run(
        [locate(replace(POSTGRES, executable=program)), "-w", f"--dbname={without}", *options],
        env=os.environ | ({"PGPASSWORD": unquote(password)} if password else {}),
        capture_output=True,
        text=True,
        check=False,
    )
    if finished.returncode:
        raise StartupError(f"{finished.stderr.strip()}\nNothing was changed.")
    return finished.stdout
