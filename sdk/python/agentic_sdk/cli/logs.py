import asyncio
import json
from typing import Annotated

import typer

from agentic_sdk.cli.client import AsJson, Limit, call
from agentic_sdk.cli.output import clipped, local_time, say, styled
from agentic_sdk.cli.status import Name, registered
from agentic_sdk.client import PlatformClient
from agentic_sdk.results import Span

_SECONDS_BETWEEN_LOOKS = 1


def logs(
    name: Name = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until Ctrl-C.")] = False,
    limit: Limit = 10,
    as_json: AsJson = False,
) -> None:
    """Show the steps of the agent's latest runs: turns, tool calls and waits."""
    call(lambda client: _logs(client, name, follow, limit, as_json), as_json)


async def _logs(
    client: PlatformClient, name: str | None, follow: bool, limit: int, as_json: bool
) -> None:
    agent_id = (await registered(client, name)).agent["id"]
    fresh = [run["id"] for run in await client.list_runs(agent_id=agent_id, limit=limit)]
    shown: dict[str, set[tuple[str, str]]] = {}  # Of each live run, its steps and their statuses.
    newest = None
    while True:
        newest = fresh[0] if fresh else newest
        shown |= {id: set() for id in reversed(fresh)}
        for id, steps in list(shown.items()):
            spans = (await client.get_trace(id))["spans"]
            for span in sorted(spans, key=_moment):
                if (step := (span["spanId"], span["status"])) not in steps:
                    steps.add(step)
                    _show(span, as_json)
            if spans[0]["endedAt"]:
                del shown[id]
        if not follow:
            return
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        fresh = await _runs_after(client, agent_id, newest)


async def _runs_after(client: PlatformClient, agent_id: str, known: str | None) -> list[str]:
    found = []
    async for run in client.paginate("/api/runs", params={"agentId": agent_id}, page_size=20):
        if run["id"] == known:
            break
        found.append(run["id"])
    return found


def _moment(span: Span) -> str:
    return span["endedAt"] or span["startedAt"]


def _show(span: Span, as_json: bool) -> None:
    if as_json:
        print(json.dumps(span), flush=True)
        return
    cause = span.get("error") or span.get("decision")
    say(
        (f"{local_time(_moment(span))}  {span['runId']}  ", "dim"),
        f"{clipped(span['name'], 100)} ",
        styled(span["status"]),
        f" ({cause})" if cause else "",
    )
