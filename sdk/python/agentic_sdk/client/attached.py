"""Client methods that follow a run to its end and serve its local tools."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Mapping
from contextlib import suppress
from typing import Unpack
from uuid import uuid4

from agentic_sdk.callback_iterator import iterate_callbacks
from agentic_sdk.client.local_tools import Function, LocalTool, by_name
from agentic_sdk.client.run_follower import OnEvent, OnSurface, RunFollower
from agentic_sdk.client.runs import Input, RunOptions, Runs, start_request
from agentic_sdk.client.surfaces import Surfaces
from agentic_sdk.errors import ApiError, RunFailedError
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
        """`tools` are the functions that implement the manifests' `local` tools.

        `timeout` is how many seconds a request may be silent, in addition to any `wait`.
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

        Leaving early, as on a timeout or Ctrl-C, cancels the run. Otherwise it would keep waiting
        for its local tools and block its session.
        """
        tools = self._tools | _as_tools(client_tools or {})
        body = start_request(agent_id, input, options)
        if tools:
            body["clientTools"] = [tool.declaration for tool in tools.values()]
        # Choose the id here, so that the run can be cancelled even if the start gets no response.
        run_id = body.setdefault("id", str(uuid4()))
        starting = asyncio.create_task(self._start(body, str(uuid4())))
        try:
            await asyncio.shield(starting)
            await RunFollower(self, tools, on_surface).follow(self.stream_run(run_id), on_event)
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
        """Works like `run`, but yields the AG-UI events.

        A failure is raised after the last event.
        """
        return iterate_callbacks(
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
        """Works like `run` for an existing run whose client process has exited.

        Leaving early does not cancel the run. Its open tool calls fail, because the earlier process
        may have started them.
        """
        tools = self._tools | _as_tools(client_tools or {})
        orphans = {each["id"] for each in await self.list_surfaces(status="pending", run_id=run_id)}
        await RunFollower(self, tools, on_surface, orphans).follow(
            self.stream_run(run_id), on_event
        )
        return _completed(await self.get_run(run_id))

    async def _abandon(self, run_id: str, starting: asyncio.Task[Run] | None = None) -> None:
        """Cancels the run, after waiting for a pending start that could arrive later."""
        if starting:
            await asyncio.wait([starting], timeout=_CANCEL_SECONDS)
            if not starting.done():
                starting.cancel()
            elif not starting.cancelled() and isinstance(starting.exception(), ApiError):
                return  # The start was refused, and the id may belong to another run.
        with suppress(Exception):  # The caller should see the original error, not this one.
            # Use a clone, because an abandoned stream may be finalised after its client closes.
            async with asyncio.timeout(_CANCEL_SECONDS), self._clone() as client:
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
