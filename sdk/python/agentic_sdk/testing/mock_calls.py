"""Stands in for the orchestrator in unit tests of governed functions."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Self, Unpack
from uuid import uuid4

from agentic_sdk.calls import Call, CallClient, CallOptions, Outcome, call_context, current_context
from agentic_sdk.calls.answers import edit_notice
from agentic_sdk.calls.client import ToJson
from agentic_sdk.calls.exchange import call_error
from agentic_sdk.errors import CallRefusedError
from agentic_sdk.results import JsonObject


class MockCalls(CallClient):
    """Inside its `with` block, every governed call is allowed unless the test says otherwise."""

    def __init__(self) -> None:
        super().__init__()
        self.asked: list[tuple[str, JsonObject]] = []
        """Each call's tool and arguments, as a policy would see them."""
        self._refusals: dict[str, str] = {}
        self._edits: dict[str, JsonObject] = {}
        self._exit = ExitStack()

    def __enter__(self) -> Self:
        self._exit.enter_context(call_context(client=self))
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def refuse(self, tool: str, code: str = "denied") -> None:
        self._refusals[tool] = code

    def edit(self, tool: str, /, **arguments: Any) -> None:
        """Replaces these arguments with JSON values, as an approver may."""
        self._edits[tool] = arguments

    def ask(self, tool: str, arguments: JsonObject, **options: Unpack[CallOptions]) -> Call:
        self.asked.append((tool, arguments))
        options = current_context(**options)
        key = options["key"] = options.get("key") or uuid4().hex
        if code := self._refusals.get(tool):
            raise call_error(CallRefusedError, f"The test refused {tool}.", code, tool, options)
        approved = arguments | self._edits.get(tool, {})
        return Call(
            id=uuid4().hex,
            run_id=uuid4().hex,
            tool=tool,
            status="run",
            arguments=approved,
            key=key,
            session_id=options.get("session_id"),
            notice=edit_notice(arguments, approved),
            options=options,
        )

    async def aask(self, tool: str, arguments: JsonObject, **options: Unpack[CallOptions]) -> Call:
        return self.ask(tool, arguments, **options)

    def report(self, call: Call, value: Any, to_json: ToJson = None) -> Outcome:
        return Outcome(replace(call, status="finished"), value, is_original=True)

    async def areport(self, call: Call, value: Any, to_json: ToJson = None) -> Outcome:
        return self.report(call, value)

    def report_error(self, call: Call, error: BaseException | str) -> None:
        """Records nothing, because the test gets the exception itself."""

    async def areport_error(self, call: Call, error: BaseException | str) -> None:
        self.report_error(call, error)
