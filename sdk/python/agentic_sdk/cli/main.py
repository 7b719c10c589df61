"""The entry point of a command-line program. It turns errors into messages without a traceback."""

import io
import os
import sys


def main() -> None:
    command, rest = sys.argv[1:2], sys.argv[2:]
    if command == ["hook"] and rest and rest[0] not in ("install", "-h", "--help"):
        _run_hook(rest)
    else:
        launch("agentic", "agentic_sdk.cli.app")


def _run_hook(arguments: list[str]) -> None:
    """Skips the other commands' imports, because an assistant waits for this at every tool call."""
    try:
        from agentic_sdk.hooks.process import HookProcess

        HookProcess().run(arguments)
    except BaseException as error:
        print(f"`agentic hook` cannot start ({error!r}). Reinstall `agentic`.", file=sys.stderr)
        sys.exit(2)  # Any other code lets the tool run.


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
    from importlib import import_module

    from agentic_sdk.cli.output import print_error

    app, debug = import_module(module).app, f"{name.upper()}_DEBUG"
    try:
        app(prog_name=name)
    except Exception as error:
        if os.environ.get(debug):
            raise
        print_error(f"{type(error).__name__}: {error}\n{debug}=1 shows where it arose.")
        sys.exit(1)
