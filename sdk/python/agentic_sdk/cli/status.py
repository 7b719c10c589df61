"""`agentic status`: summarises an agent's version, rights, release, scores and runs."""

from contextlib import suppress
from dataclasses import dataclass, field

from agentic_sdk.cli import scores
from agentic_sdk.cli.agent_lookup import Name, require_agent
from agentic_sdk.cli.agent_resources import (
    TARGETS,
    AgentResources,
    Row,
    awaits_approval,
    fetch_agent_resources,
)
from agentic_sdk.cli.client import AsJson, call
from agentic_sdk.cli.output import Part, console, key_value_table, print_json, styled, warn
from agentic_sdk.cli.release import progress_of, state_of
from agentic_sdk.cli.versions import runs_as
from agentic_sdk.client import PlatformClient
from agentic_sdk.errors import ApiError, ForbiddenError
from agentic_sdk.results import Container, Evaluation, Release, Run

_LABELS = {"grants": "Tool", "delegates": "May invoke", "skillAssignments": "Skill"}
_WAITS = "waits for an administrator"
_MAX_SHOWN = 5


@dataclass
class _Status:
    held: AgentResources
    runs: list[Run]
    release: Release | None = None
    stages: list[tuple[Part, Part]] = field(default_factory=list)
    scores: list[Evaluation] = field(default_factory=list)
    containers: list[Container] = field(default_factory=list)


def status(name: Name = None, as_json: AsJson = False) -> None:
    """Show the live version and its rights, the latest release, scores, containers and runs."""
    it = call(lambda client: _fetch(client, name), as_json)
    agent, given = it.held.agent, it.held.given
    if as_json:
        more = {"release": it.release, "scores": it.scores, "containers": it.containers}
        print_json({"agent": agent, **given, "runs": it.runs, **more})
        return
    live = f"version {agent['version']}" if agent["hasAddress"] else "no version is live"
    rows: list[tuple[Part, Part]] = [
        ("Agent", f"{agent['name']}, {live}, {agent['riskClassification']}"),
        ("Runs as", runs_as(agent)),
    ]
    if change := agent.get("requestedChange"):
        rows.append(("Change", (f"{', '.join(change)}: {_WAITS}", "yellow")))
    rows += [(_LABELS[kind], _given(kind, row)) for kind in TARGETS for row in given[kind]]
    if it.release:
        ending, style = styled(state_of(it.release))
        rows += [("Release", (f"version {it.release['version']}, {ending}", style)), *it.stages]
    rows += [("Score", scores.summary(each)) for each in it.scores[:_MAX_SHOWN]]
    rows += [("Container", _container(each)) for each in it.containers]
    rows += [("Run", (f"{run['id']} {run['status']}", styled(run["status"])[1])) for run in it.runs]
    console.print(key_value_table(rows))


async def _fetch(client: PlatformClient, name: str | None) -> _Status:
    held = await fetch_agent_resources(client, await require_agent(client, name))
    id = held.agent["id"]
    it = _Status(held, await client.list_runs(agent_id=id, limit=_MAX_SHOWN))
    with suppress(ForbiddenError):  # Only the agent's owner may see the rest.
        it.scores = await client.list_scores(id)
        it.release = next(iter(await client.list_releases(id, limit=1)), None)
        try:
            it.containers = await client.list_containers(id)
        except ApiError as error:  # The container engine may be down.
            warn([error.detail])
    for stage in it.release["stages"] if it.release else ():
        if stage["status"] not in ("pending", "skipped"):
            words = f"{stage['status']}. {await progress_of(client, stage)}"
            it.stages.append((f"  {stage['name']}", (words, styled(stage["status"])[1])))
    return it


def _container(container: Container) -> str:
    code = "" if container["exitCode"] is None else f" with code {container['exitCode']}"
    return f"version {container['version']}, {container['state']}{code}"


def _given(kind: str, row: Row) -> Part:
    notes = [
        row[TARGETS[kind]],
        "needs approval" if any(row.get("conditions", {}).values()) else "",
        _WAITS if awaits_approval(row) else "",
    ]
    return ", ".join(filter(None, notes)), "yellow" if awaits_approval(row) else ""
