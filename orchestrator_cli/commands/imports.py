"""The `orchestrator import` command."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from agentic_sdk import PlatformClient
from agentic_sdk.cli.changes import DryRun, show_changes
from agentic_sdk.cli.client import AsJson, call
from agentic_sdk.cli.output import print_json, say
from agentic_sdk.files import read_manifests
from agentic_sdk.results import Change
from orchestrator_cli.record_files import RecordFile


def import_(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="PATH...", help="Manifests, or folders of them.")
    ] = None,
    sessions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Sessions, as JSON or JSON Lines.")
    ] = None,
    memory: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Memory entries, as JSON or JSON Lines.")
    ] = None,
    dry_run: DryRun = False,
    if_exists: Annotated[
        Literal["version", "skip", "fail"], typer.Option(help="What to do if an id is taken.")
    ] = "version",
    as_json: AsJson = False,
) -> None:
    """Import agents' manifests, sessions and memory."""
    if not (paths or sessions or memory):
        raise typer.BadParameter("Name a manifest or a folder, --sessions or --memory.")

    async def work(client: PlatformClient) -> None:
        manifests = read_manifests(paths or [])
        session_file = RecordFile(sessions, "sessions") if sessions else None
        entries = RecordFile(memory, "entries") if memory else None
        done: dict[str, Any] = {"agents": [], "changes": [], "warnings": [], "sessions": []}
        try:
            if manifests:
                done |= await client.import_agents(
                    texts=manifests, dry_run=dry_run, if_exists=if_exists
                )
            if dry_run:
                _skip_unsaved_agents(done, session_file, entries)
            if session_file:
                with session_file.locating_errors():
                    done |= await client.import_sessions(
                        session_file.items, dry_run=dry_run, if_exists=if_exists
                    )
            if entries:
                with entries.locating_errors():
                    done["memory"] = await client.import_memory(entries.items, dry_run=dry_run)
        finally:
            # Each kind is saved separately, so report what was saved even if a later one fails.
            if any(done.values()):
                print_json(done) if as_json else _show(done, dry_run)

    call(work, as_json)


def _skip_unsaved_agents(done: dict[str, Any], *files: RecordFile | None) -> None:
    """Skips the records of agents that a dry run has not saved. The server would refuse them."""
    new = [agent["id"] for agent in done["agents"] if agent["action"] == "created"]
    for records in files:
        if records and (count := records.drop(lambda record: record.get("agentId") in new)):
            done["warnings"].append(
                f"{records.path}: {count:,} not checked, since their agents are not there yet."
            )


def _show(done: dict[str, Any], dry_run: bool) -> None:
    changes: list[Change] = [
        {"resource": kind, "id": each["id"], "action": each["action"]}
        for kind in ("agents", "sessions")
        for each in done[kind]
    ]
    changes += [change for change in done["changes"] if change["resource"] != "agents"]
    if changes:
        show_changes({"changes": changes, "warnings": done["warnings"]}, dry_run)
    if memory := done.get("memory"):
        added = "would be added" if dry_run else "added"
        say(f"Memory entries: {memory['added']:,} of {len(memory['ids']):,} {added}.")
