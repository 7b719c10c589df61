"""The requests about one call. They run in the background, and the client waits for them."""

import asyncio
import hashlib
import json
import math
import time
from abc import ABC, abstractmethod
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4

from agentic_sdk.calls.answers import Call, edit_notice
from agentic_sdk.calls.background import background
from agentic_sdk.calls.context import CallOptions
from agentic_sdk.calls.json_values import canonical
from agentic_sdk.client.connection import authorization, path_segment, without_none
from agentic_sdk.client.retries import is_temporary, never_connected, retrying
from agentic_sdk.errors import (
    ApiError,
    CallError,
    CallFailedError,
    CallPendingError,
    CallRefusedError,
    PlatformError,
    ResultUnavailableError,
    UnreachableError,
    UnreportedError,
    logger,
)
from agentic_sdk.results import JsonObject

E = TypeVar("E", bound=CallError)

REPORT_SECONDS = 60
"""How long a caller waits for its report to be acknowledged, which is longer than a restart."""
_POLL_SECONDS = 25
_GRACE_SECONDS = 1
_STILL_TRYING = "The orchestrator cannot be reached. The report is retried while this program runs."
_NOT_RECORDED = ("result_too_large", "tool_error")
_MAY_HAVE_RUN = ("tool_error", "outcome_unknown", "timeout", "erased", "result_too_large")


def idempotency_key(session_id: str | None, key: str, tool: str, arguments: JsonObject) -> str:
    """Includes the tool and the arguments, because some models reuse their call ids."""
    return hashlib.sha256(canonical([session_id, key, tool, arguments]).encode()).hexdigest()


def call_error(
    kind: type[E], detail: str, code: str, tool: str, options: CallOptions, **fields: Any
) -> E:
    error = kind(detail, code=code)
    vars(error).update(fields, tool=tool, key=options.get("key"))
    error.session_id = options.get("session_id")
    return error


class Exchange(ABC):
    """Repeats one request until the call stops waiting, or its `wait` is over."""

    patience: float | None = None
    """How long to wait for each answer, if the request never gives up by itself."""
    _waiting = "is waiting"

    def __init__(self, url: str, agent_key: str, tool: str, options: CallOptions):
        self._background = background()
        self._connection = self._background.connection(url)
        self._headers = authorization(agent_key)
        self._tool, self.options = tool, options
        self._deadline = time.monotonic() + (
            math.inf if (wait := options.get("wait")) is None else wait
        )
        self._latest: Call | None = None
        self._announced: str | None = None

    @abstractmethod
    def send(self) -> Future[Call]: ...

    @abstractmethod
    def receive(self, answer: Future[Call]) -> Call:
        """Returns the call, or raises the error that it ended with."""

    @abstractmethod
    def abandon(self, answer: Future[Call]) -> None:
        """Is called if the caller was interrupted."""

    def announce(self, call: Call) -> object:
        """Says where a person is needed, unless that has been said."""
        if not call.url or call.url == self._announced:
            return None
        self._announced = call.url
        if on_waiting := self.options.get("on_waiting"):
            return on_waiting(call)
        if time.monotonic() < self._deadline:
            logger.warning("%s %s for a person at %s", self._tool, self._waiting, call.url)
        return None

    def check_deadline(self, call: Call) -> None:
        if time.monotonic() < self._deadline:
            return
        if call.url:
            code, why = "approval_pending", f"{self._waiting} for a person at {call.url}"
        else:
            code, why = (
                "call_pending",
                f"{self._waiting} for the orchestrator or an earlier attempt.",
            )
        error = self._error(CallPendingError, f"{self._tool} {why}", code, url=call.url)
        error.add_note(f"To resume, repeat the call inside call_context(key={error.key!r}).")
        raise error

    def _error(self, kind: type[E], detail: str, code: str, **fields: Any) -> E:
        call_id = self._latest.id if self._latest else None
        return call_error(kind, detail, code, self._tool, self.options, call_id=call_id, **fields)

    async def _post(
        self, path: str, body: Any, wait: float | None = None, **headers: str
    ) -> JsonObject:
        answer = await self._connection.request(
            "POST", path, json=body, params={"wait": wait}, headers=self._headers | headers
        )
        match answer:
            case {"id": str(), "status": "run", "arguments": dict()}:
                pass
            case {"id": str(), "status": "waiting" | "finished"}:
                pass
            case _:
                detail = f"{self._connection.url} is no orchestrator. Check the address."
                raise ApiError(detail, code="unexpected_answer", status=200)
        return without_none(answer)

    def _wait(self) -> float:
        return round(max(0, min(_POLL_SECONDS, self._deadline - time.monotonic())), 3)

    def _call(self, answer: JsonObject, notice: str | None) -> Call:
        return Call(
            id=answer["id"],
            run_id=answer.get("runId", ""),
            tool=self._tool,
            status=answer["status"],
            arguments=answer.get("arguments", {}),
            key=self.options["key"] or "",
            session_id=self.options.get("session_id"),
            attempt=answer.get("attempt"),
            url=answer.get("url"),
            result=answer.get("result"),
            error=answer.get("error"),
            result_error=answer.get("resultError"),
            notice=notice,
            options=self.options,
        )

    async def _deliver(self, call: Call, report: JsonObject, wait: float = 0) -> JsonObject:
        """Never gives up during an outage, because this process alone knows the outcome."""
        body = report | without_none({"attempt": call.attempt})
        post = partial(self._post, f"/api/calls/{path_segment(call.id)}/result", body, wait)
        while True:
            try:
                return await retrying(post)
            except (UnreachableError, ApiError) as error:
                if not is_temporary(error):
                    raise


class Ask(Exchange):
    def __init__(
        self, url: str, agent_key: str, tool: str, arguments: JsonObject, options: CallOptions
    ):
        self._can_be_resumed = bool(options.get("key"))
        key = options.get("key") or uuid4().hex
        super().__init__(url, agent_key, tool, options | {"key": key})
        try:
            self._arguments = json.loads(json.dumps(arguments, allow_nan=False))
        except (TypeError, ValueError) as error:
            detail = f"The arguments of {tool} are not JSON: {error}."
            raise self._error(CallRefusedError, detail, "invalid_arguments") from None
        self._key = idempotency_key(options.get("session_id"), key, tool, self._arguments)

    def send(self) -> Future[Call]:
        return self._background.submit(self._ask())

    def receive(self, answer: Future[Call]) -> Call:
        try:
            call = self._latest = answer.result()
        except UnreachableError as error:
            error.idempotency_key = self.options["key"]
            raise
        if call.error:
            code, message = call.error["code"], call.error["message"]
            kind = CallFailedError if code in _MAY_HAVE_RUN else CallRefusedError
            raise self._error(kind, message, code)
        return call

    def abandon(self, answer: Future[Call]) -> None:
        self._background.submit(self._withdraw(answer), delays_exit=True)

    async def _ask(self) -> Call:
        # The first request does not wait for people, so that we can say at once where they are
        # needed. Only that one brings the user's message, which may be long.
        is_first = self._latest is None
        body = {
            "tool": self._tool,
            "arguments": self._arguments,
            "sessionId": self.options.get("session_id"),
            "userMessage": self.options.get("user_message") if is_first else None,
            "workingDirectory": self.options.get("working_directory"),
            "runsIn": "caller",
            "hook": self.options.get("hook") or None,
        }
        has_connected = not is_first

        def should_retry(error: PlatformError) -> bool:
            nonlocal has_connected
            has_connected = has_connected or not never_connected(error)
            return has_connected and is_temporary(error)

        def post() -> Any:
            wait, header = 0 if is_first else self._wait(), {"Idempotency-Key": self._key}
            return self._post("/api/calls", without_none(body), wait, **header)

        answer = await retrying(post, should_retry)
        approved = answer.get("arguments", self._arguments)
        return self._call(answer, edit_notice(self._arguments, approved))

    async def _withdraw(self, answer: Future[Call]) -> None:
        """Withdraws the call, so that nobody waits for a function that will never start."""
        with suppress(PlatformError):
            call = self._latest
            # A long poll is dropped at once, so that it cannot collect the approval.
            if call is None or answer.done():
                with suppress(TimeoutError):
                    call = await asyncio.wait_for(asyncio.wrap_future(answer), _GRACE_SECONDS)
            answer.cancel()
            if call and call.status == "run":
                await self._deliver(call, {"error": "It was cancelled before it started."})
            elif call and call.status == "waiting" and not self._can_be_resumed:
                await self._post(f"/api/calls/{path_segment(call.id)}/cancel", None)


class Report(Exchange):
    _waiting = "ran, so do not repeat it. Its result is waiting"

    def __init__(self, url: str, agent_key: str, call: Call, report: JsonObject, value: Any = None):
        super().__init__(url, agent_key, call.tool, call.options)
        self._latest = self._running = call
        self._report, self._value = report, value

    def send(self) -> Future[Call]:
        wait = 0 if self._latest is self._running else self._wait()
        self.patience = REPORT_SECONDS + wait
        return self._background.submit(self._send(wait), delays_exit=True)

    def receive(self, answer: Future[Call]) -> Call:
        ran = f"{self._tool} ran, so do not repeat it."
        if not answer.done() or (cause := answer.exception()):
            why = f"Its result was not accepted: {cause}" if answer.done() else _STILL_TRYING
            raise self._error(UnreportedError, f"{ran} {why}", "unreported", result=self._value)
        call = self._latest = answer.result()
        # What could not be recorded is kept on the error. What a guardrail withheld is not.
        if (fault := call.result_error or call.error) and fault["code"] in _NOT_RECORDED:
            code, detail = fault["code"], fault["message"]
            raise self._error(ResultUnavailableError, detail, code, result=self._value)
        if call.error:
            raise self._error(CallFailedError, call.error["message"], call.error["code"])
        return call

    def abandon(self, answer: Future[Call]) -> None:
        """The report goes on without its caller."""

    async def _send(self, wait: float) -> Call:
        try:
            answer = await self._deliver(self._running, self._report, wait)
        except ApiError as error:
            if error.status not in (413, 422):
                raise
            kind = "error" if "error" in self._report else "unusable"
            answer = await self._deliver(
                self._running, {kind: "Its report is too large or invalid."}
            )
        return self._call(answer, self._running.notice)
