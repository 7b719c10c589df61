"""The start-up steps that the server commands share: logging, signals and the listening socket."""

import logging
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer
from pythonjsonlogger.json import JsonFormatter

from orchestrator.infra.db.schema import SchemaMismatch
from orchestrator_cli.embedded import EmbeddedError
from orchestrator_cli.settings import Settings, StartupError, from_environment


@contextmanager
def server_command(log_level: str = "warning") -> Iterator[None]:
    """Sets up logging, and turns errors that an operator can fix into a message and exit code 1."""
    # Treat these signals like Ctrl-C until the server handles them, so that children are stopped.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        _configure_logging(from_environment(), log_level)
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


_OWN_LOGGERS = ("orchestrator", "orchestrator_cli", "activities")


def _configure_logging(settings: Settings, default_level: str) -> None:
    """Logs to standard error: by default text at a terminal, and otherwise JSON Lines."""
    handler = logging.StreamHandler()
    if (settings.log_format or ("text" if sys.stderr.isatty() else "json")) == "text":
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    else:
        names = {"levelname": "level", "name": "logger", "exc_info": "exception"}
        fields = ["levelname", "name", "message"]
        handler.setFormatter(JsonFormatter(fields, rename_fields=names, timestamp="time"))
    level = logging.getLevelNamesMapping()[(settings.log_level or default_level).upper()]
    # Below WARNING, libraries log URLs, headers and bodies, and a webhook's URL is a secret.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING))
    for name in _OWN_LOGGERS:
        logging.getLogger(name).setLevel(level)
    # This logger would quote every malformed `tracestate` header.
    logging.getLogger("opentelemetry.trace.span").setLevel(logging.ERROR)
