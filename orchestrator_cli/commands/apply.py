import os
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from agentic_sdk import Applied
from orchestrator_cli.commands.client import AsJson, call
from orchestrator_cli.terminal.output import print_json, say

_STYLES = {"created": "green", "deleted": "red", "unchanged": "dim"}


def apply(
    file: Annotated[Path, typer.Argument(help="YAML whose keys are agents, tools, grants, ...")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what would change.")
    ] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete what the file leaves out, of the kinds it has.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Make the configuration match a YAML file, wholly or not at all."""
    from orchestrator_cli.configuration_file import apply_file  # Only this command needs YAML.

    applied = call(
        lambda client: apply_file(client, file, os.environ, dry_run=dry_run, prune=prune), as_json
    )
    if as_json:
        print_json(applied)
    else:
        _show(applied, dry_run)


def _show(applied: Applied, dry_run: bool) -> None:
    changes = applied["changes"]
    for change in changes:
        action = change["action"]
        say(
            (f"{action:<10}", _STYLES.get(action, "yellow")), f"{change['resource']}/{change['id']}"
        )
        if token := change.get("token"):
            say((f"{'':<10}token, shown only now: ", "dim"), token)
    for warning in applied["warnings"]:
        say(("warning: ", "yellow"), warning)
    counts = Counter(change["action"] for change in changes)
    summary = ", ".join(f"{count} {action}" for action, count in counts.items()) or "Nothing listed"
    say((f"{summary}." + (" That was a dry run: nothing was saved." if dry_run else ""), "bold"))
