"""Client methods for runs and sessions."""

import asyncio
import time
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from datetime import datetime
from typing import Any, Literal, TypeAlias, TypedDict, Unpack, cast
from uuid import uuid4

from httpx_sse import ServerSentEvent, aconnect_sse

from agentic_sdk.client.connection import Connection, path_segment, without_none
from agentic_sdk.client.periods import period_params
from agentic_sdk.client.retries import is_outage, is_temporary, never_connected, retrying
from agentic_sdk.errors import ApiError, PlatformError, UnreachableError
from agentic_sdk.results import Event, JsonObject, Message, Run, Session, Trace

Input: TypeAlias = str | list[JsonObject] | JsonObject
"""Text, AG-UI content parts, or the fields of a manifest's `inputSchema`."""
Context: TypeAlias = Literal["session", "snapshot", "isolated"]

LONGEST_WAIT_SECONDS = 300
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 2


class RunOptions(TypedDict, total=False):
    run_id: str | None
    if_agent_version: int | None
    session_id: str | None
    on_behalf_of: str | None
    if_busy: Literal["reject", "enqueue", "interrupt"] | None
    max_steps: int | None
    model_settings: JsonObject | None
    context: Context | None
    phases: Sequence[JsonObject] | None


_OPTION_KEYS = {
    "run_id": "id",
    "if_agent_version": "ifAgentVersion",
    "session_id": "sessionId",
    "on_behalf_of": "onBehalfOf",
    "if_busy": "ifBusy",
    "max_steps": "maxSteps",
    "model_settings": "modelSettings",
    "context": "context",
    "phases": "phases",
}


class Runs(Connection):
    async def start_run(
        self,
        agent_id: str,
        input: Input,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[RunOptions],
    ) -> Run:
        """Starts a run and returns at once. If the agent has local tools, use `run` instead."""
        body = start_request(agent_id, input, options)
        return await self._start(body, idempotency_key or str(uuid4()))

    async def _start(self, body: JsonObject, key: str) -> Run:
        """Retries under one idempotency key until there is a response, as the run may exist."""
        headers, may_exist = {"Idempotency-Key": key}, False

        async def send() -> Run:
            nonlocal may_exist
            try:
                run = await self.request("POST", "/api/runs", json=body, headers=headers)
            except PlatformError as error:
                may_exist = may_exist or (is_outage(error) and not never_connected(error))
                raise
            return cast(Run, run)

        try:
            return await retrying(send, lambda error: may_exist and is_temporary(error))
        except PlatformError as error:
            if not (may_exist and is_temporary(error)):
                raise
            remedy = (
                f"If so, its id is {body['id']}."
                if "id" in body
                else f"To get it and start no second one, repeat with the idempotency key {key}."
            )
            unanswered = UnreachableError(
                f"{error.detail} The run may have started. {remedy}", code="unreachable"
            )
            unanswered.idempotency_key, unanswered.run_id = key, body.get("id")
            raise unanswered from error

    async def get_run(self, run_id: str) -> Run:
        return cast(Run, await self.get(_path(run_id)))

    async def get_trace(self, run_id: str) -> Trace:
        """Returns the spans so far of the run and of its descendants."""
        return cast(Trace, await self.get(f"{_path(run_id)}/trace"))

    async def wait_for_run(self, run_id: str) -> Run:
        """Returns once the run has ended or needs a person.

        Limit the wait with `asyncio.timeout`.
        """
        while True:
            run: Run = await self.get(_path(run_id), params={"wait": LONGEST_WAIT_SECONDS})
            if run["status"] not in ("queued", "running"):
                return run

    async def list_runs(
        self,
        *,
        status: str | None = None,
        agent_id: str | None = None,
        session_id: str | None = None,
        text: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int | None = None,
    ) -> list[Run]:
        """Lists the matching runs, newest first. A time without a zone is taken as local time."""
        params = {"status": status, "agentId": agent_id, "sessionId": session_id, "q": text}
        return await self._list("/api/runs", params | period_params(since, until), limit)

    async def cancel_run(self, run_id: str) -> Run:
        return cast(Run, await self.post(f"{_path(run_id)}/cancel"))

    async def pause_run(self, run_id: str) -> Run:
        return cast(Run, await self.post(f"{_path(run_id)}/pause"))

    async def resume_run(self, run_id: str) -> Run:
        return cast(Run, await self.post(f"{_path(run_id)}/resume"))

    async def retry_run(self, run_id: str) -> Run:
        """Goes on from where a failed run stopped, and returns the new run to follow.

        A run is retried once, so calling this again returns the same run.
        """
        return cast(Run, await self.post(f"{_path(run_id)}/retry"))

    async def list_sessions(self, *, limit: int | None = None) -> list[Session]:
        return await self._list("/api/sessions", {}, limit)

    async def list_messages(self, session_id: str) -> list[Message]:
        return await self._list(f"/api/sessions/{path_segment(session_id)}/messages", {}, None)

    async def keep_reply(
        self, session_id: str, run_id: str, *, phases: Sequence[JsonObject] = ()
    ) -> None:
        """Adds a completed run's reply to the session, or to the scratch history of `phases`."""
        body = without_none({"runId": run_id, "phases": list(phases) or None})
        await self.post(f"/api/sessions/{path_segment(session_id)}/keep", body)

    async def stream_run(self, run_id: str, *, patience: float = 60) -> AsyncGenerator[Event]:
        """Yields each of the run's AG-UI events once, up to RUN_FINISHED or RUN_ERROR.

        A broken stream resumes where it left off, unless the server is unreachable for `patience`
        seconds.
        """
        last_id, pause = "", _FIRST_PAUSE_SECONDS
        deadline: float | None = 0  # Do not wait for a server that has never responded.
        while True:
            try:
                async with aclosing(self._events(run_id, last_id)) as events:
                    async for sent in events:
                        deadline, pause = None, _FIRST_PAUSE_SECONDS
                        if sent is None:
                            continue
                        last_id = sent.id or last_id
                        yield (event := sent.json())
                        if event["type"] in ("RUN_FINISHED", "RUN_ERROR"):
                            return
            except (UnreachableError, ApiError) as error:
                if deadline is None:
                    deadline = time.monotonic() + patience
                refused = isinstance(error, ApiError) and error.status < 500
                if refused or time.monotonic() >= deadline:
                    raise
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)

    async def _events(self, run_id: str, last_id: str) -> AsyncGenerator[ServerSentEvent | None]:
        """Yields None once the connection is open, and then that connection's events."""
        path, headers = f"{_path(run_id)}/events", {"Last-Event-ID": last_id} if last_id else {}
        with self._translate_network_errors():
            async with aconnect_sse(self._http, "GET", path, headers=headers) as source:
                response = source.response
                if "text/event-stream" not in response.headers.get("content-type", ""):
                    await response.aread()
                    raise self._api_error(response)
                yield None
                async with aclosing(source.aiter_sse()) as events:
                    async for sent in events:
                        if sent.data:
                            yield sent


def start_request(agent_id: str, input: Input, options: Mapping[str, Any]) -> JsonObject:
    if unknown := sorted(options.keys() - _OPTION_KEYS.keys()):
        raise TypeError(f"A run has no option {unknown[0]!r}. It has {', '.join(_OPTION_KEYS)}.")
    fields = {_OPTION_KEYS[name]: value for name, value in without_none(options).items()}
    return {"agentId": agent_id, "input": input, **fields}


def _path(run_id: str) -> str:
    return f"/api/runs/{path_segment(run_id)}"
