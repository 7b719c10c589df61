"""`agentic versions`, `diff` and `rollback`: list, compare and restore an agent's versions."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from agentic_sdk.cli.agent_lookup import Name, require_agent
from agentic_sdk.cli.client import AsJson, Limit, call
from agentic_sdk.cli.output import (
    CommandError,
    Part,
    local_time,
    note_if_truncated,
    print_json,
    say,
    styled,
    table,
    warn,
)
from agentic_sdk.cli.release import state_of
from agentic_sdk.client import PlatformClient
from agentic_sdk.results import Agent, Difference, Differences, Release, Version

_NOWHERE = "-"
_LINE_STYLES = {"+": "green", "-": "red", "@": "dim"}


def versions(name: Name = None, limit: Limit = 20, as_json: AsJson = False) -> None:
    """List the agent's versions, newest first."""

    async def fetch(client: PlatformClient) -> tuple[list[Version], list[Release]]:
        id = (await require_agent(client, name))["id"]
        found = await client.list_versions(id, limit=limit + 1)
        return found, await client.list_releases(id, limit=limit)

    found, releases = call(fetch, as_json)
    if as_json:
        print_json(found[:limit])
        return
    states = {release["version"]: styled(state_of(release)) for release in releases}
    for each in found:
        if each["isRolledBack"]:
            states[each["version"]] = styled("rolled_back")
        if each["isLive"] and runs_as(each["agent"]) != _NOWHERE:
            states[each["version"]] = ("live", "bold green")
    rows: list[list[Part]] = [
        [
            str(each["version"]),
            states.get(each["version"], "-"),
            local_time(each["createdAt"]),
            each["createdBy"],
            runs_as(each["agent"]),
        ]
        for each in found[:limit]
    ]
    table(["VERSION", "STATUS", "CREATED", "BY", "RUNS AS"], rows, empty="No versions.")
    note_if_truncated(found, limit)


def diff(
    name: Name = None,
    before: Annotated[
        int | None,
        typer.Option("--from", min=1, help="By default the live one, or the one before."),
    ] = None,
    after: Annotated[int | None, typer.Option("--to", min=1, help="By default the newest.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what changed between two versions, rights first."""

    async def fetch(client: PlatformClient) -> Differences:
        agent = await require_agent(client, name)
        id, live = agent["id"], agent["version"]
        new = after or (await client.list_versions(id, limit=1))[0]["version"]
        if not (old := before or (new - 1 if new == live else live)):
            raise CommandError(f"No version of {id} is before 1. Give --from.", "nothing_earlier")
        return await client.compare_versions(id, old, new)

    found = call(fetch, as_json)
    if as_json:
        print_json(found)
        return
    say(f"From version {found['fromVersion']} to {found['toVersion']}")
    for heading, differences in (("Rights", found["rights"]), ("Other changes", found["others"])):
        say((f"\n{heading}", "bold"), "" if differences else ": none")
        for difference in differences:
            _show(difference)


def rollback(
    name: Name = None,
    to: Annotated[int | None, typer.Option(min=1, help="Any version that has been live.")] = None,
    as_json: AsJson = False,
) -> None:
    """End a canary, or else go back to the last live version. Runs keep their version."""

    async def work(client: PlatformClient) -> tuple[Agent, Agent]:
        agent = await require_agent(client, name)
        return agent, await client.roll_back(agent["id"], to)

    before, after = call(work, as_json)
    if as_json:
        print_json(after)
        return
    if canary := before.get("canaryVersion"):
        say(f"The canary of version {canary} has ended.")
    say(f"Version {after['version']} of {after['id']} is live: {runs_as(after)}")
    if before["hasAddress"] and not after["hasAddress"]:
        undo = f"agentic rollback {after['id']} --to {before['version']}"
        warn([f"It is from before the first release, and takes no runs. `{undo}` undoes this."])


def runs_as(agent: Mapping[str, Any]) -> str:
    if container := agent.get("container"):
        return str(container["image"])
    if agent.get("manifest"):
        return "a manifest"
    return str(agent.get("agUiUrl") or agent.get("a2aUrl") or _NOWHERE)


def _show(difference: Difference) -> None:
    if lines := difference["lines"]:
        say(f"  {difference['path']}:")
        for line in lines:
            say((f"    {line}", _LINE_STYLES.get(line[:1], "")))
    else:
        before, after = _written(difference["before"]), _written(difference["after"])
        say(f"  {difference['path']}: ", (before, "red"), " → ", (after, "green"))


def _written(value: object) -> str:
    return "(none)" if value is None else json.dumps(value, ensure_ascii=False)
