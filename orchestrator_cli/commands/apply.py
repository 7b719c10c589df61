"""The `orchestrator apply` command."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from agentic_sdk.cli.changes import DryRun, show_changes
from agentic_sdk.cli.client import AsJson, call, exit_on_error
from agentic_sdk.cli.output import CommandError, print_json

DRIFT = 2


class Command(TyperCommand):
    """Exits with 1 for a mistyped option. The usual 2 would pass for drift."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except Exception as error:  # Typer does not export the class of its usage errors.
            if getattr(error, "exit_code", None) == DRIFT:
                setattr(error, "exit_code", 1)  # noqa: B010
            raise


def apply(
    paths: Annotated[list[Path], typer.Argument(help="YAML files, or folders of them.")],
    dry_run: DryRun = False,
    exit_code: Annotated[
        bool,
        typer.Option(
            "--exit-code",
            help="With --dry-run: exit 2 if anything would change. Errors are 1.",
        ),
    ] = False,
    prune: Annotated[
        bool,
        typer.Option("--prune", help="Delete what the files leave out, of the kinds they have."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Make the configuration match YAML files, wholly or not at all."""
    from orchestrator_cli.applying import apply_paths  # Only this command needs YAML.

    with exit_on_error(as_json):
        if exit_code and not dry_run:
            raise CommandError("--exit-code is for a dry run. Add --dry-run.", "invalid")
    applied = call(
        lambda client: apply_paths(client, paths, os.environ, dry_run=dry_run, prune=prune), as_json
    )
    if as_json:
        print_json(applied)
    else:
        show_changes(applied, dry_run)
    if exit_code and any(change["action"] != "unchanged" for change in applied["changes"]):
        raise typer.Exit(DRIFT)
