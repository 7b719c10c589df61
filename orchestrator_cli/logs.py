"""Logs go to standard error: text at a terminal, and otherwise a JSON object a line."""

import logging
import sys

from pythonjsonlogger.json import JsonFormatter

from orchestrator_cli.settings import Settings

_OURS = ("orchestrator", "orchestrator_cli", "activities")


def configure(settings: Settings, default_level: str) -> None:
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
    for name in _OURS:
        logging.getLogger(name).setLevel(level)
    # This logger would quote every malformed `tracestate` header.
    logging.getLogger("opentelemetry.trace.span").setLevel(logging.ERROR)
