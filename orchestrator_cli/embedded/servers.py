"""Run the embedded servers for the length of a `with` block."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from orchestrator_cli.embedded.errors import DirectoryInUse, explaining_os_errors
from orchestrator_cli.embedded.postgres import Postgres
from orchestrator_cli.embedded.process import ServerProcess, start_together, stop_together
from orchestrator_cli.embedded.temporal import Temporal


@dataclass(frozen=True)
class Servers:
    postgres: Postgres | None
    temporal: Temporal | None

    @property
    def database_url(self) -> str | None:
        return self.postgres.database_url if self.postgres else None

    @property
    def temporal_address(self) -> str | None:
        return self.temporal.address if self.temporal else None

    def exited(self) -> str | None:
        """Name a server that has died, with its log."""
        return next(filter(None, (server.exited() for server in self._processes)), None)

    @property
    def _processes(self) -> list[ServerProcess]:
        # Temporal is launched first, so that it starts while PostgreSQL creates its cluster.
        return [server for server in (self.temporal, self.postgres) if server]


@contextmanager
def embedded_servers(
    data_dir: Path,
    *,
    postgres: bool,
    temporal: bool,
    meanwhile: Callable[[], object] = lambda: None,
) -> Iterator[Servers]:
    """Hold the data directory, and run the servers asked for in it.

    `meanwhile` is called while they start.
    """
    with _holding(data_dir):
        servers = Servers(
            Postgres(data_dir) if postgres else None, Temporal(data_dir) if temporal else None
        )
        try:
            start_together(servers._processes, meanwhile)
            yield servers
        finally:
            stop_together(servers._processes)


@contextmanager
def _holding(data_dir: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout  # Slow to import, and client commands never lock.

    # The kernel frees this lock when its holder dies, and the servers do not inherit it.
    lock = FileLock(data_dir / "serve.lock", mode=0o600)
    with explaining_os_errors(
        f"use {data_dir} for data", "Choose a directory that you can write to with --data-dir."
    ):
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise DirectoryInUse(
                f"Another orchestrator is using {data_dir}. "
                "Stop it, or choose another directory with --data-dir."
            ) from None
    try:
        yield
    finally:
        lock.release()
