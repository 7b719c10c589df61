"""Prints the changes made by applying a configuration."""

import json
from collections import Counter
from difflib import unified_diff
from typing import Annotated

import typer

from agentic_sdk.cli.output import say
from agentic_sdk.results import Applied, FieldChange

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")]

_STYLES = {"created": "green", "deleted": "red", "unchanged": "dim", "skipped": "dim"}


def show_changes(applied: Applied, dry_run: bool) -> None:
    changes = applied["changes"]
    fields = {(each["resource"], each["id"]): each["fields"] for each in applied.get("diff") or []}
    for change in changes:
        action = change["action"]
        if dry_run and action == "unchanged":
            continue  # These lines would bury what a reviewer has to read. The summary counts them.
        say(
            (f"{action:<10}", _STYLES.get(action, "yellow")), f"{change['resource']}/{change['id']}"
        )
        for field in fields.pop((change["resource"], change["id"]), []):
            _show_field(field)
        if token := change.get("token"):
            say((f"{'':<10}token, shown only now: ", "dim"), token)
    for name in applied.get("notCompared") or []:
        say((f"not compared: {name}", "dim"))
    for warning in applied["warnings"]:
        say(("warning: ", "yellow"), warning)
    counts = Counter(change["action"] for change in changes)
    summary = ", ".join(f"{count} {action}" for action, count in counts.items()) or "Nothing listed"
    say((f"{summary}." + (" That was a dry run: nothing was saved." if dry_run else ""), "bold"))


def _show_field(field: FieldChange) -> None:
    start = f"{'':<12}{'.'.join(map(str, field['path']))}: "
    before, after = field.get("before"), field.get("after")
    old, new = (json.dumps(value, ensure_ascii=False) for value in (before, after))
    if old == new:
        say(start, "a hidden value changes")
    elif isinstance(after, str) and isinstance(before, str | None) and "\n" in after.strip():
        say(start.rstrip())
        for line in list(unified_diff((before or "").split("\n"), after.split("\n"), n=2))[2:]:
            style = {"+": "green", "-": "red"}.get(line[0], "dim")
            say((f"{'':<14}{line.rstrip()}", style))
    elif before is None:
        say(start, (new, "green"))
    else:
        say(start, (old, "red"), " -> ", ("(none)" if after is None else new, "green"))
