"""The entry point of a command-line program. It turns errors into messages without a traceback."""

import io
import os
import sys
from importlib import import_module


def main() -> None:
    launch("agentic", "agentic_sdk.cli.app")


def launch(name: str, module: str) -> None:
    """Runs the module's `app`."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        _run(name, module)
    except KeyboardInterrupt:
        sys.exit(130)


def _run(name: str, module: str) -> None:
    # Imported here so that a Ctrl-C during the import is caught too.
    from agentic_sdk.cli.output import print_error

    app, debug = import_module(module).app, f"{name.upper()}_DEBUG"
    try:
        app(prog_name=name)
    except Exception as error:
        if os.environ.get(debug):
            raise
        print_error(f"{type(error).__name__}: {error}\n{debug}=1 shows where it arose.")
        sys.exit(1)
