"""`agentic logs`: shows an agent's release stages, run steps and container output."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

import typer

from agentic_sdk.cli.agent_lookup import Name, require_agent
from agentic_sdk.cli.client import AsJson, Limit, call, retry_on_outage
from agentic_sdk.cli.output import Part, local_time, say, styled, truncate, warn
from agentic_sdk.client import PlatformClient
from agentic_sdk.errors import ApiError, ForbiddenError, NotFoundError

_POLL_SECONDS = 1
_MAX_NEW_LINES = 1000


def logs(
    name: Name = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until Ctrl-C.")] = False,
    limit: Limit = 10,
    tail: Annotated[
        int, typer.Option(min=1, max=_MAX_NEW_LINES, help="Lines of each container's output.")
    ] = 50,
    as_json: AsJson = False,
) -> None:
    """Show the agent's latest release, the steps of its runs, and its containers' output."""

    async def show(client: PlatformClient) -> None:
        log = _Log(client, (await require_agent(client, name))["id"], limit, tail)
        await log.show_news(as_json)
        while follow:
            await asyncio.sleep(_POLL_SECONDS)
            await retry_on_outage(lambda: log.show_news(as_json))

    call(show, as_json)


@dataclass(frozen=True)
class _Entry:
    at: str
    source: str
    parts: list[Part]
    data: Mapping[str, object]


class _Log:
    """Remembers what it has shown, so that each poll prints only new entries."""

    def __init__(self, client: PlatformClient, agent_id: str, runs: int, lines: int):
        self._client, self._agent_id, self._runs, self._lines = client, agent_id, runs, lines
        self._has_looked = False
        self._newest_run: str | None = None
        # The span ids and statuses already shown, for each live run.
        self._steps: dict[str, set[tuple[str, str]]] = {}
        self._stages: set[tuple[str, str, str]] = set()
        self._last_line: dict[int, str] = {}
        self._faults: set[str] = set()

    async def show_news(self, as_json: bool) -> None:
        news: list[_Entry] = []
        try:
            for source in (self._of_runs, self._of_release, self._of_containers):
                async for entry in source():
                    news.append(entry)
        finally:  # These entries are marked as shown, so print them even after a failure.
            for entry in sorted(news, key=lambda entry: datetime.fromisoformat(entry.at)):
                if as_json:
                    print(json.dumps(entry.data), flush=True)
                else:
                    say((f"{local_time(entry.at)}  {entry.source}  ", "dim"), *entry.parts)

    async def _of_runs(self) -> AsyncIterator[_Entry]:
        fresh = await self._fresh_runs()
        self._newest_run, self._has_looked = fresh[0] if fresh else self._newest_run, True
        self._steps |= {id: set() for id in reversed(fresh)}
        for id, steps in list(self._steps.items()):
            spans = (await self._client.get_trace(id))["spans"]
            for span in spans:
                if (step := (span["spanId"], span["status"])) not in steps:
                    steps.add(step)
                    cause = span.get("error") or span.get("decision")
                    parts = _outcome(truncate(span["name"], 100), span["status"], cause)
                    yield _Entry(span["endedAt"] or span["startedAt"], span["runId"], parts, span)
            if spans[0]["endedAt"]:
                del self._steps[id]

    async def _fresh_runs(self) -> list[str]:
        found, limit = [], None if self._has_looked else self._runs
        params = {"agentId": self._agent_id}
        async for run in self._client.paginate(
            "/api/runs", params=params, limit=limit, page_size=20
        ):
            if run["id"] == self._newest_run:
                break
            found.append(run["id"])
        return found

    async def _of_release(self) -> AsyncIterator[_Entry]:
        try:
            latest = await self._client.list_releases(self._agent_id, limit=1)
        except ForbiddenError:  # An ordinary user can still see their own runs.
            return
        for release in latest:
            id, source = release["id"], f"release of version {release['version']}"
            for stage in release["stages"]:
                at, key = (
                    stage["finishedAt"] or stage["startedAt"],
                    (id, stage["name"], stage["status"]),
                )
                if at and stage["status"] != "skipped" and key not in self._stages:
                    self._stages.add(key)
                    parts = _outcome(stage["name"], stage["status"], stage["detail"])
                    yield _Entry(at, source, parts, {"kind": "stage", "releaseId": id, **stage})
            if (at := release["finishedAt"]) and (id, "", "") not in self._stages:
                self._stages.add((id, "", ""))
                yield _Entry(
                    at, source, [styled(release["status"])], {"kind": "release", **release}
                )

    async def _of_containers(self) -> AsyncIterator[_Entry]:
        try:
            async for entry in self._output():
                yield entry
        except (ForbiddenError, NotFoundError):
            pass  # Only the owner sees containers, and one can vanish between two requests.
        except ApiError as error:  # The container engine may be down.
            warn({error.detail} - self._faults)
            self._faults.add(error.detail)

    async def _output(self) -> AsyncIterator[_Entry]:
        for container in await self._client.list_containers(self._agent_id):
            since = self._last_line.get(version := container["version"])
            for line in await self._client.read_container_output(
                self._agent_id, version, since=since, tail=_MAX_NEW_LINES if since else self._lines
            ):
                self._last_line[version] = line["at"]
                data = {"kind": "output", "version": version, **line}
                yield _Entry(line["at"], f"container {version}", [line["text"].rstrip()], data)


def _outcome(name: str, status: str, cause: str | None) -> list[Part]:
    return [f"{name} ", styled(status), f" ({truncate(cause, 1000)})" if cause else ""]
