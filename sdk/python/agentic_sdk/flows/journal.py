"""Keeps a file of ids for each unfinished flow, so that a later process can resume it."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self
from uuid import uuid4

import platformdirs

from agentic_sdk.cli.local import APPLICATION
from agentic_sdk.errors import PlatformError

KEEP_SECONDS = 7 * 24 * 3600
_SCHEMA = "CREATE TABLE IF NOT EXISTS calls (id PRIMARY KEY, run_id, is_sequential, has_started)"


class Call(NamedTuple):
    id: str
    run_id: str
    is_sequential: bool
    """Whether the flow's main task made the call, which makes its order deterministic."""
    has_started: bool = False


class Journal:
    """A SQLite file. Its lock ends with the process, which distinguishes crashed from running."""

    def __init__(self, path: Path):
        self.path = path
        self.calls: dict[str, Call] = {}
        self.is_closed = False
        self._database: sqlite3.Connection | None = None

    @classmethod
    def open(cls, conversation: str, message: str) -> Self:
        """Takes over an earlier flow's journal for this message, or else starts a new one.

        A journal for a different message is deleted, because the conversation has moved on.
        """
        folder = platformdirs.user_state_path(APPLICATION) / "flows"
        for path in sorted(folder.glob("*.db")):
            left = cls(path)
            with suppress(FileNotFoundError):  # The journal's flow may have just finished.
                is_expired = time.time() - path.stat().st_mtime > KEEP_SECONDS
                if not (is_expired or path.name.startswith(conversation)) or not left._take_over():
                    continue
                if left.calls and not is_expired and path.match(f"{conversation}-{message}-*"):
                    os.utime(path)
                    return left
                left.close(remove=is_expired or bool(left.calls))
        return cls(folder / f"{conversation}-{message}-{uuid4().hex}.db")

    def record(self, call: Call) -> None:
        """Records a call. The first one creates the file."""
        if self.is_closed:
            return
        with self._reporting():
            if self._database is None:
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._database = self._lock("rwc", wait_seconds=5)
            self._database.execute("INSERT OR REPLACE INTO calls VALUES (?, ?, ?, ?)", call)
        self.calls[call.id] = call

    def close(self, *, remove: bool) -> None:
        database, self._database, self.is_closed = self._database, None, True
        if database is None:
            return
        with self._reporting():
            if remove:  # Empty it under the lock, so that nobody resumes it before it is deleted.
                database.execute("DELETE FROM calls")
            database.close()
            if remove:
                self.path.unlink(missing_ok=True)

    def _take_over(self) -> bool:
        with self._reporting():
            try:
                self._database = self._lock("rw", wait_seconds=0)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode == sqlite3.SQLITE_BUSY or not self.path.exists():
                    return False
                raise
            rows = self._database.execute("SELECT * FROM calls")
            self.calls = {row[0]: Call(*row) for row in rows}
        return True

    def _lock(self, mode: str, wait_seconds: float) -> sqlite3.Connection:
        address = f"{self.path.absolute().as_uri()}?mode={mode}"
        database = sqlite3.connect(address, wait_seconds, isolation_level=None, uri=True)
        try:
            database.executescript(
                f"PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; {_SCHEMA}; COMMIT"
            )
        except sqlite3.Error:
            database.close()
            raise
        return database

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise PlatformError(
                f"The flow's journal {self.path} is not usable ({error}), so a restart could "
                "repeat its calls. Set XDG_STATE_HOME to a folder that can be written, or give "
                "the flow a `key`.",
                code="journal_unusable",
            ) from error
