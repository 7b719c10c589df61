"""Runs whose caller stays with them to the end, and serves their tools."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Mapping
from contextlib import suppress
from typing import Unpack
from uuid import uuid4

from agentic_sdk.client.attendant import Attendant, OnEvent, OnSurface
from agentic_sdk.client.local_tools import Function, LocalTool, by_name
from agentic_sdk.client.runs import Input, RunOptions, Runs, start_request
from agentic_sdk.client.surfaces import Surfaces
from agentic_sdk.errors import ApiError, RunFailedError
from agentic_sdk.reporting import reported
from agentic_sdk.results import Event, Run

_CANCEL_SECONDS = 5


class AttachedRuns(Runs, Surfaces):
    def __init__(
        self,
        url: str,
        token: str | None = None,
        *,
        tools: Iterable[Function] = (),
        timeout: float = 60,
    ):
        """`tools` are the functions behind the manifests' `local` tools.

        `timeout` is how many seconds of silence a request bears, beyond any `wait`.
        """
        self._tools = _as_tools(by_name(tools))
        super().__init__(url, token, timeout=timeout)

    async def run(
        self,
        agent_id: str,
        input: Input,
        *,
        client_tools: Mapping[str, Function] | None = None,
        on_surface: OnSurface | None = None,
        on_event: OnEvent | None = None,
        **options: Unpack[RunOptions],
    ) -> Run:
        """Returns the run once it has completed, or raises `RunFailedError`.

        Leaving early, as on a timeout or Ctrl-C, cancels the run: it would wait for its tools
        in vain, and hold up its session.
        """
        tools = self._tools | _as_tools(client_tools or {})
        body = start_request(agent_id, input, options)
        if tools:
            body["clientTools"] = [tool.declaration for tool in tools.values()]
        # Chosen here, so that the run can be cancelled even if its start is never answered.
        run_id = body.setdefault("id", str(uuid4()))
        starting = asyncio.create_task(self._start(body, str(uuid4())))
        try:
            await asyncio.shield(starting)
            await Attendant(self, tools, on_surface).follow(self.stream_run(run_id), on_event)
        except BaseException:
            await asyncio.shield(self._abandon(run_id, starting))
            raise
        return _completed(await self.get_run(run_id))

    def stream(
        self,
        agent_id: str,
        input: Input,
        *,
        client_tools: Mapping[str, Function] | None = None,
        on_surface: OnSurface | None = None,
        **options: Unpack[RunOptions],
    ) -> AsyncGenerator[Event]:
        """As `run`, yielding its AG-UI events. A failure is raised after the last of them."""
        return reported(
            lambda report: self.run(
                agent_id,
                input,
                client_tools=client_tools,
                on_surface=on_surface,
                on_event=report,
                **options,
            )
        )

    async def attach(
        self,
        run_id: str,
        *,
        client_tools: Mapping[str, Function] | None = None,
        on_surface: OnSurface | None = None,
        on_event: OnEvent | None = None,
    ) -> Run:
        """As `run`, for a run whose process has gone. Leaving early does not cancel it.

        The calls that are open fail, since that process may have begun them.
        """
        tools = self._tools | _as_tools(client_tools or {})
        orphans = {each["id"] for each in await self.list_surfaces(status="pending", run_id=run_id)}
        await Attendant(self, tools, on_surface, orphans).follow(self.stream_run(run_id), on_event)
        return _completed(await self.get_run(run_id))

    async def _abandon(self, run_id: str, starting: asyncio.Task[Run] | None = None) -> None:
        """Cancels the run. A start that is under way is waited for, so that it does not follow."""
        if starting:
            await asyncio.wait([starting], timeout=_CANCEL_SECONDS)
            if not starting.done():
                starting.cancel()
            elif not starting.cancelled() and isinstance(starting.exception(), ApiError):
                return  # It was refused, and the id may be another run's.
        with suppress(Exception):  # What made the caller leave is what it is to hear of.
            # A twin, since a stream that was broken off may be finalised after its client.
            async with asyncio.timeout(_CANCEL_SECONDS), self._twin() as client:
                await client.cancel_run(run_id)


def _as_tools(functions: Mapping[str, Function]) -> dict[str, LocalTool]:
    return {name: LocalTool(name, function) for name, function in functions.items()}


def _completed(run: Run) -> Run:
    if run["status"] == "completed":
        return run
    subject = f"The run {run['id']} of {run['agentId']!r}"
    if error := run["error"]:
        detail = f"{subject} failed ({error['code']}): {error['message']}"
        raise RunFailedError(detail, code=error["code"], run=run)
    raise RunFailedError(f"{subject} was cancelled.", code="cancelled", run=run)
