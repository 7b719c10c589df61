"""Resumes flows. A run's id is derived from its call, so a restart finds the earlier run."""

import asyncio
import hashlib
import json
import logging
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from itertools import count
from uuid import NAMESPACE_OID, uuid4, uuid5

from agentic_sdk.client import PlatformClient
from agentic_sdk.errors import NotFoundError, PlatformError
from agentic_sdk.flows.journal import Call, Journal
from agentic_sdk.mcp_client import error_code
from agentic_sdk.results import Run

logger = logging.getLogger("agentic_sdk")

_FAILED = ("failed", "cancelled")
# The error codes of calls that never reached their tool.
_NOT_RUN = ("unknown_tool", "invalid_arguments", "denied", "rejected", "expired", "rate_limited")


class Progress:
    """Tracks a flow's calls for one message. Without `id` or `journal` it cannot be resumed."""

    def __init__(
        self,
        client: PlatformClient,
        caller_id: str | None = None,
        id: str | None = None,
        journal: Journal | None = None,
    ):
        self._client, self._caller_id, self._journal = client, caller_id, journal
        self._id = journal.path.stem if journal else id or str(uuid4())
        self._may_have_run = bool(id or (journal and journal.calls))
        self._not_repeated = dict(journal.calls) if journal else {}
        self._task = asyncio.current_task()
        self._seen = Counter[str]()
        self.has_ended = False

    def next_id(self, *about: object) -> str:
        """Returns an id that is stable across restarts and differs for each repeat in the flow."""
        step = _digest(self._is_sequential, about)
        self._seen[step] += 1
        return _uuid(self._id, step, self._seen[step])

    async def run_for(
        self, call_id: str, on_behalf_of: str | None, *, has_tools: bool
    ) -> tuple[str, bool]:
        """Returns the id of the call's run, and whether that run already exists."""
        recorded = self._not_repeated.pop(call_id, None)
        latest: Run | None = None
        for attempt in count():
            run_id = _uuid(call_id, attempt)
            if not self._may_have_run or not (found := await self._find(run_id)):
                break
            # Someone who guesses the key can take this id, and an administrator can see that run.
            if found["userId"] == (on_behalf_of or self._caller_id):
                latest = found
        if latest and latest["erased"] == "all" and has_tools:
            raise self._not_resumable(f"the content of its run {latest['id']} has been erased")
        if latest and latest["erased"] != "all" and not await self._may_try_again(latest):
            return latest["id"], True
        if recorded and recorded.has_started and not latest:
            raise self._lost(recorded)
        if has_tools:
            if skipped := await self._skipped_call():
                raise self._not_resumable(
                    f"it makes another call than it did before, when the run {skipped.run_id} "
                    "used tools. Each call needs the same agent and input as the first time"
                )
            if self._journal:
                self._journal.record(Call(call_id, run_id, self._is_sequential))
        return run_id, False

    def started(self, call_id: str) -> None:
        if self._journal and (call := self._journal.calls.get(call_id)):
            self._journal.record(call._replace(has_started=True))

    async def used_tools(self, call: Call) -> bool:
        if run := await self._find(call.run_id):
            return await self._used_tools(run)
        if call.has_started:
            raise self._lost(call)
        return False

    @property
    def _is_sequential(self) -> bool:
        return asyncio.current_task() is self._task

    async def _may_try_again(self, run: Run) -> bool:
        """Returns whether a failed run may be repeated.

        It may not if it used tools, or if the flow continued from it to a call that did.
        """
        if run["status"] not in _FAILED:
            return False
        return not (await self._used_tools(run) or await self._skipped_call())

    async def _skipped_call(self) -> Call | None:
        """Returns a call that used tools before the restart and that the flow has not reached
        again.
        """
        for call in list(self._not_repeated.values()) if self._is_sequential else ():
            if call.is_sequential and await self.used_tools(call):
                return call
        return None

    async def _find(self, run_id: str) -> Run | None:
        try:
            return await self._client.get_run(run_id)
        except NotFoundError:
            return None

    async def _used_tools(self, root: Run) -> bool:
        """Returns whether the run or a descendant called a tool. Returns True when unsure."""
        if not root["finishedAt"] or root["erased"]:
            return True
        calls = 0
        async for run in self._client.paginate("/api/runs", params={"rootRunId": root["id"]}):
            async with aclosing(self._client.stream_run(run["id"])) as events:
                async for event in events:
                    if event["type"] == "TOOL_CALL_START":
                        calls += 1
                    elif event["type"] == "TOOL_CALL_RESULT" and event.get("metadata"):
                        calls -= error_code(event["content"]) in _NOT_RUN
        return calls > 0

    def _lost(self, call: Call) -> PlatformError:
        return self._not_resumable(f"this orchestrator does not have its run {call.run_id}")

    def _not_resumable(self, cause: str) -> PlatformError:
        return PlatformError(
            f"This flow was started before and cannot be resumed: {cause}. {self._remedy}",
            code="flow_not_resumable",
        )

    @property
    def why_not_repeated(self) -> str:
        return f"That run is from an earlier start of this flow. {self._remedy}"

    @property
    def _remedy(self) -> str:
        step = f"delete {self._journal.path}" if self._journal else "give it another `key`"
        return f"To run the flow from the start, which may repeat what its tools did, {step}."


@asynccontextmanager
async def track_progress(
    client: PlatformClient,
    message: str,
    *,
    flow_name: str,
    session: str | None,
    on_behalf_of: str | None,
    key: str | None,
) -> AsyncIterator[Progress]:
    """Resumes the flow with that `key`, or else one that this machine left unfinished."""
    me = await client.me()
    user = me["tenantId"], me["id"], on_behalf_of
    if key is not None:
        yield Progress(client, me["id"], _digest(user, session, key))
        return
    journal = Journal.open(_digest(user, session or [flow_name, message]), _digest(message))
    if journal.calls:
        logger.warning("Resuming an unfinished flow. To start afresh, delete %s.", journal.path)
    progress, is_needed = Progress(client, me["id"], journal=journal), True
    try:
        yield progress
        is_needed = False
    except Exception:
        with suppress(PlatformError):  # The flow's own error is the one to raise.
            used = [await progress.used_tools(call) for call in list(journal.calls.values())]
            is_needed = any(used)
        raise
    finally:
        progress.has_ended = True
        journal.close(remove=not is_needed)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def _uuid(*parts: object) -> str:
    return str(uuid5(NAMESPACE_OID, _digest(*parts)))
