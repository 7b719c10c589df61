"""The start-up steps that the server commands share: logging, signals and the listening socket."""

import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from orchestrator.infra.db.schema import SchemaMismatch
from orchestrator_cli import logs
from orchestrator_cli.embedded import EmbeddedError
from orchestrator_cli.settings import StartupError, from_environment


@contextmanager
def starting(log_level: str = "warning") -> Iterator[None]:
    """Sets up logging, and turns errors that an operator can fix into a message and exit code 1."""
    # Treat these signals like Ctrl-C until the server handles them, so that children are stopped.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        logs.configure(from_environment(), log_level)
        yield
    except (StartupError, EmbeddedError, SchemaMismatch) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise typer.Exit(1) from None


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise StartupError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or port."
        ) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
