"""The `orchestrator export` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from agentic_sdk.cli.client import call, exit_on_error
from agentic_sdk.cli.output import note


def export(
    folder: Annotated[
        Path | None,
        typer.Option("--to", help="Write a file for each kind into this new or empty folder."),
    ] = None,
) -> None:
    """Print the configuration as a file for `apply`, without secrets."""
    from orchestrator_cli import exporting  # Loading YAML would slow `--help`.

    exported = call(lambda client: client.export(), as_json=False)
    with exit_on_error():
        if folder:
            note(f"Wrote {exporting.write_folder(exported['resources'], folder)} files.")
        else:
            # A file is UTF-8, whatever the terminal's encoding.
            sys.stdout.buffer.write(exporting.one_file(exported["resources"]))
            sys.stdout.flush()
    if names := exported["variables"]:
        note(f"Secrets are left out. To build another tenant, set: {', '.join(names)}")
