"""Prints the changes made by applying a configuration."""

from collections import Counter
from typing import Annotated

import typer

from agentic_sdk.cli.output import say
from agentic_sdk.results import Applied

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")]

_STYLES = {"created": "green", "deleted": "red", "unchanged": "dim", "skipped": "dim"}


def show_changes(applied: Applied, dry_run: bool) -> None:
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
