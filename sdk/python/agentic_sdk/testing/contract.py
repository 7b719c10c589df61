"""Checks over HTTP that the orchestrator can drive a running agent, whatever its language."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

import httpx
from httpx_sse import EventSource

from agentic_sdk.client.connection import http_client
from agentic_sdk.testing.event_order import ContractViolation, check_order, require
from agentic_sdk.testing.mock_tools import failed_call
from agentic_sdk.testing.segments import Segment, run_input, user_message
from agentic_sdk.turns import new_id
from agentic_sdk.wire import JsonObject

_CARD_FIELDS = {
    "name": str,
    "description": str,
    "version": str,
    "capabilities": dict,
    "skills": list,
}


@dataclass(frozen=True)
class ContractResult:
    name: str
    passed: bool
    duration_ms: int
    error: str | None = None


class ContractTestSuite:
    def __init__(
        self,
        url: str,
        *,
        message: str = "Hello",
        headers: Mapping[str, str] | None = None,
        timeout: float = 60,
    ):
        """The agent is sent `message`, and no tool runs. Each check gets `timeout` seconds."""
        self._url, self._message = url.rstrip("/"), message
        self._headers, self._timeout = dict(headers or {}), timeout

    async def run_all(self) -> list[ContractResult]:
        checks = {
            "Health endpoint": self._health,
            "Agent card": self._card,
            "AG-UI message processing": self._one_message,
            "Multi-turn conversation": self._two_turns,
            "Error handling": self._bad_input,
        }
        async with http_client(self._url, None, timeout=None) as http:
            http.headers.update(self._headers)
            return [await self._run(name, check, http) for name, check in checks.items()]

    async def _run(
        self,
        name: str,
        check: Callable[[httpx.AsyncClient], Awaitable[object]],
        http: httpx.AsyncClient,
    ) -> ContractResult:
        started, error = time.monotonic(), None
        try:
            async with asyncio.timeout(self._timeout):
                await check(http)
        except ContractViolation as violation:
            error = str(violation)
        except TimeoutError:
            error = f"The agent did not finish within {self._timeout:g} s."
        except httpx.HTTPError as fault:
            error = f"No whole answer came ({fault!r}). Check that the agent runs at that address."
        return ContractResult(name, not error, round((time.monotonic() - started) * 1000), error)

    async def _health(self, http: httpx.AsyncClient) -> None:
        await self._get(http, "/health")

    async def _card(self, http: httpx.AsyncClient) -> None:
        card = _parsed(await self._get(http, "/.well-known/agent.json"), "The card")
        require(isinstance(card, dict), "The card is not a JSON object.")
        for name, kind in _CARD_FIELDS.items():
            require(isinstance(card.get(name), kind), f"The card has no valid `{name}`.")
        has_address = card.get("url") or card.get("supportedInterfaces")
        require(has_address, "The card has neither `url` nor `supportedInterfaces`.")

    async def _one_message(self, http: httpx.AsyncClient) -> None:
        segment = await self._segment(http, run_input(new_id(), [user_message(self._message)]))
        acted = segment.reply or segment.calls or segment.interrupts or segment.envelopes
        require(acted, "The agent finished with no text, tool call or question.")

    async def _two_turns(self, http: httpx.AsyncClient) -> None:
        """Fails the agent's tool calls, because an invented result could have the wrong shape."""
        thread, history = new_id(), [user_message(self._message)]
        first = await self._segment(http, run_input(thread, history))
        history += first.messages.values()
        refusal = ("tool_unavailable", "No tool runs in a contract test.")
        history += [failed_call(id, *refusal) for id in first.calls] or (
            [] if first.interrupts else [user_message(self._message)]
        )
        following = run_input(thread, history, state=first.state or {})
        if first.interrupts:
            following["resume"] = [
                {"interruptId": each.get("id"), "status": "cancelled"} for each in first.interrupts
            ]
        second = await self._segment(http, following)
        repeated = first.messages.keys() & second.messages.keys()
        require(not repeated, "The second turn sent a message of the first again, by its id.")

    async def _bad_input(self, http: httpx.AsyncClient) -> None:
        headers = {"content-type": "application/json"}
        for body in ("{not JSON", '{"messages": 7}'):
            response = await http.post(f"{self._url}/ag-ui", content=body, headers=headers)
            status = response.status_code
            refused = status in (400, 422) or (status == 200 and '"RUN_ERROR"' in response.text)
            require(refused, f"The body {body} got HTTP {status}, not 400, 422 or a RUN_ERROR.")

    async def _get(self, http: httpx.AsyncClient, path: str) -> str:
        response = await http.get(self._url + path)
        require(response.status_code == 200, f"GET {path} answered HTTP {response.status_code}.")
        return response.text

    async def _segment(self, http: httpx.AsyncClient, sent: JsonObject) -> Segment:
        headers = {"accept": "text/event-stream"}
        async with http.stream("POST", f"{self._url}/ag-ui", json=sent, headers=headers) as answer:
            require(answer.status_code == 200, f"POST /ag-ui answered HTTP {answer.status_code}.")
            streams = "text/event-stream" in answer.headers.get("content-type", "")
            require(streams, "POST /ag-ui did not answer with text/event-stream.")
            frames = EventSource(answer).aiter_sse()
            events = [_parsed(frame.data, "An event") async for frame in frames if frame.data]
        check_order(events, sent)
        segment = Segment()
        for event in events:
            try:
                segment.take(event)
            except (KeyError, TypeError, StopIteration):
                raise ContractViolation(
                    f"{event['type']} lacks a field, or has one of another type."
                ) from None
        require(not segment.error, segment.error or "")
        require(not segment.repeated_call, f"Two tool calls have the id {segment.repeated_call!r}.")
        for call in segment.calls.values():
            what = f"The arguments text of {call['function']['name']}"
            arguments = _parsed(call["function"]["arguments"] or "{}", what)
            require(isinstance(arguments, dict), f"{what} is not a JSON object.")
        return segment


def _parsed(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise ContractViolation(f"{what} is not JSON: {text[:80]!r}") from None
