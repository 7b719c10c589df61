"""The client of `/api/calls`, which asks whether a function may run and reports what it did."""

import inspect
import os
from collections.abc import Awaitable, Callable
from concurrent.futures import wait
from contextlib import nullcontext
from typing import Any, TypeAlias, Unpack

from agentic_sdk.calls.answers import Call, Outcome
from agentic_sdk.calls.background import settled
from agentic_sdk.calls.context import CallOptions, already_governed, current_context, inside
from agentic_sdk.calls.exchange import Ask, Exchange, Report
from agentic_sdk.calls.json_values import result_json
from agentic_sdk.cli.local import configured_url
from agentic_sdk.errors import AgentError, CallError, PlatformError, ToolError
from agentic_sdk.results import JsonObject

ToJson: TypeAlias = Callable[[Any], Any] | None

_ERROR_REPORT_SECONDS = 5


class CallClient:
    """Works from any thread, event loop or forked process, and needs no closing.

    Each method has an asynchronous twin whose name starts with `a`.
    """

    def __init__(self, url: str | None = None, agent_key: str | None = None):
        """The defaults are AGENTIC_PLATFORM_URL and AGENTIC_AGENT_KEY, as they are at each call."""
        self._url, self._agent_key = url, agent_key

    def ask(self, tool: str, arguments: JsonObject, **options: Unpack[CallOptions]) -> Call:
        """Returns a call to `run` and then report, or one that has `finished` with a result."""
        return _follow(Ask(*self._settings(), tool, arguments, current_context(**options)))

    async def aask(self, tool: str, arguments: JsonObject, **options: Unpack[CallOptions]) -> Call:
        return await _afollow(Ask(*self._settings(), tool, arguments, current_context(**options)))

    def report(self, call: Call, value: Any, to_json: ToJson = None) -> Outcome:
        """Returns the result as guardrails leave it. `to_json` picks what is sent of the value."""
        sent = result_json(to_json(value) if to_json else value)
        report = Report(*self._settings(), call, {"result": sent}, value)
        return _outcome(_follow(report), sent, value)

    async def areport(self, call: Call, value: Any, to_json: ToJson = None) -> Outcome:
        sent = result_json(to_json(value) if to_json else value)
        report = Report(*self._settings(), call, {"result": sent}, value)
        return _outcome(await _afollow(report), sent, value)

    def report_error(self, call: Call, error: BaseException | str) -> None:
        """Raises nothing that could hide the error. In an outage it goes on in the background."""
        report = Report(*self._settings(), call, {"error": _described(error)})
        wait([report.send()], _ERROR_REPORT_SECONDS)

    async def areport_error(self, call: Call, error: BaseException | str) -> None:
        report = Report(*self._settings(), call, {"error": _described(error)})
        await settled(report.send(), _ERROR_REPORT_SECONDS)

    def run(
        self,
        tool: str,
        arguments: JsonObject,
        execute: Callable[[JsonObject], Any],
        *,
        to_json: ToJson = None,
        admits_inner: bool = True,
        **options: Unpack[CallOptions],
    ) -> Outcome:
        """Asks, gives `execute` the approved arguments, and reports what it returned or raised.

        An interrupted function is not reported, because nobody knows whether it took effect.
        `admits_inner` says that `execute` may lead to a governed function for this same call.
        """
        call = self.ask(tool, arguments, **options)
        if call.status == "finished":
            return Outcome(call, call.result, is_original=False)
        try:
            with inside(call), already_governed(tool) if admits_inner else nullcontext():
                value = execute(call.arguments)
        except Exception as error:
            self.report_error(call, error)
            raise
        return self.report(call, value, to_json)

    async def arun(
        self,
        tool: str,
        arguments: JsonObject,
        execute: Callable[[JsonObject], Awaitable[Any]],
        *,
        to_json: ToJson = None,
        admits_inner: bool = True,
        **options: Unpack[CallOptions],
    ) -> Outcome:
        call = await self.aask(tool, arguments, **options)
        if call.status == "finished":
            return Outcome(call, call.result, is_original=False)
        try:
            with inside(call), already_governed(tool) if admits_inner else nullcontext():
                value = await execute(call.arguments)
        except Exception as error:
            await self.areport_error(call, error)
            raise
        return await self.areport(call, value, to_json)

    def _settings(self) -> tuple[str, str]:
        url = self._url or configured_url()
        agent_key = self._agent_key or os.environ.get("AGENTIC_AGENT_KEY", "").strip()
        if not (url and agent_key):
            raise PlatformError(
                f"Governed functions need {'AGENTIC_AGENT_KEY' if url else 'AGENTIC_PLATFORM_URL'}"
                ", which is not set. `agentic register FILE --agent NAME` prints it.",
                code="not_configured",
            )
        return url, agent_key


def default_client() -> CallClient:
    """Returns the client of the enclosing `call_context`, or else that of the environment."""
    return current_context().get("client") or CallClient()


def _follow(exchange: Exchange) -> Call:
    while True:
        answer = exchange.send()
        try:
            wait([answer], exchange.patience)
        except BaseException:
            exchange.abandon(answer)
            raise
        if (call := exchange.receive(answer)).status != "waiting":
            return call
        if inspect.iscoroutine(announcement := exchange.announce(call)):
            announcement.close()
            raise TypeError("`on_waiting` may be asynchronous only if the function is.")
        exchange.check_deadline(call)


async def _afollow(exchange: Exchange) -> Call:
    while True:
        answer = exchange.send()
        try:
            await settled(answer, exchange.patience)
        except BaseException:
            exchange.abandon(answer)
            raise
        if (call := exchange.receive(answer)).status != "waiting":
            return call
        if inspect.isawaitable(announcement := exchange.announce(call)):
            await announcement
        exchange.check_deadline(call)


def _outcome(call: Call, sent: Any, value: Any) -> Outcome:
    is_original = call.result == sent and not call.result_error
    return Outcome(call, value if is_original else call.result, is_original)


def _described(error: BaseException | str) -> str:
    """Gives only an exception's type, unless it was written for a model: it may quote a secret."""
    if isinstance(error, str | ToolError | AgentError | CallError):
        return str(error) or "The tool failed, and gave no reason."
    return f"The tool raised {type(error).__name__}."
