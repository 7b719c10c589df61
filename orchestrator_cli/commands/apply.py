"""The `orchestrator apply` command."""

import os
from pathlib import Path
from typing import Annotated

import typer

from agentic_sdk.cli.changes import DryRun, show_changes
from agentic_sdk.cli.client import AsJson, call
from agentic_sdk.cli.output import print_json


def apply(
    paths: Annotated[list[Path], typer.Argument(help="YAML files, or folders of them.")],
    dry_run: DryRun = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete what the file leaves out, of the kinds it has.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Make the configuration match a YAML file, wholly or not at all."""
    from orchestrator_cli.applying import apply_paths  # Only this command needs YAML.

    applied = call(
        lambda client: apply_paths(client, paths, os.environ, dry_run=dry_run, prune=prune), as_json
    )
    if as_json:
        print_json(applied)
    else:
        show_changes(applied, dry_run)
