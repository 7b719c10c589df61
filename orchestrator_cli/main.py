"""The `orchestrator` program. However it ends, it shows no traceback."""

import io
import os
import sys


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(130)


def _run() -> None:
    # Imported here, so that a Ctrl-C while they load is caught too.
    from orchestrator_cli.commands.app import app
    from orchestrator_cli.terminal.output import complain

    try:
        app(prog_name="orchestrator")
    except Exception as error:
        if os.environ.get("ORCHESTRATOR_DEBUG"):
            raise
        complain(f"{type(error).__name__}: {error}\nORCHESTRATOR_DEBUG=1 shows where it arose.")
        sys.exit(1)
