from typing import Annotated

import typer

from agentic_sdk.cli import card, project
from agentic_sdk.cli.client import AsJson, call
from agentic_sdk.cli.holdings import TARGETS, Holdings, Row, holdings, waits
from agentic_sdk.cli.output import CommandError, Part, console, facts, print_json, styled
from agentic_sdk.client import PlatformClient
from agentic_sdk.results import Run

Name = Annotated[str | None, typer.Argument(help="The agent. By default, this folder's.")]

_LABELS = {"grants": "Tool", "delegates": "May invoke", "skillAssignments": "Skill"}
_WAITS = "waits for an administrator"


def status(name: Name = None, as_json: AsJson = False) -> None:
    """Show what the platform holds for the agent, and its latest runs."""

    async def fetch(client: PlatformClient) -> tuple[Holdings, list[Run]]:
        held = await registered(client, name)
        return held, await client.list_runs(agent_id=held.agent["id"], limit=5)

    held, runs = call(fetch, as_json)
    if as_json:
        print_json({"agent": held.agent, **held.given, "runs": runs})
        return
    agent = held.agent
    rows: list[tuple[Part, Part]] = [
        ("Agent", f"{agent['name']}, version {agent['version']}, {agent['riskClassification']}"),
        ("Address", agent.get("agUiUrl") or agent.get("a2aUrl") or "-"),
    ]
    if change := agent.get("requestedChange"):
        rows.append(("Change", (f"{', '.join(change)}: {_WAITS}", "yellow")))
    rows += [(_LABELS[kind], _given(kind, row)) for kind in TARGETS for row in held.given[kind]]
    rows += [("Run", (f"{run['id']} {run['status']}", styled(run["status"])[1])) for run in runs]
    console.print(facts(rows))


async def registered(client: PlatformClient, name: str | None) -> Holdings:
    name = name or await card.name_of(project.load())
    if held := await holdings(client, name):
        return held
    raise CommandError(f"No agent {name!r} is registered. Run `agentic register`.", "not_found")


def _given(kind: str, row: Row) -> Part:
    notes = [
        row[TARGETS[kind]],
        "needs approval" if any(row.get("conditions", {}).values()) else "",
        _WAITS if waits(row) else "",
    ]
    return ", ".join(filter(None, notes)), "yellow" if waits(row) else ""
