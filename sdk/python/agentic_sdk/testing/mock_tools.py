"""The mock platform's tools, whose results are worded like the real orchestrator's."""

import inspect
import json
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal, TypeAlias

from agentic_sdk.agent import AgenticAgent
from agentic_sdk.declarations import callable_name
from agentic_sdk.turns import Tool, new_id
from agentic_sdk.wire import JsonObject, compact

ToolHandler: TypeAlias = Callable[[JsonObject], Any]

_MAX_ERRORS = 5


def failed_call(call_id: str, code: str, message: str) -> JsonObject:
    content = compact({"error": {"code": code, "message": message}})
    return _reply(call_id, content) | {"error": f"{code}: {message}"}


def _reply(call_id: str, content: str) -> JsonObject:
    return {"id": new_id(), "role": "tool", "toolCallId": call_id, "content": content}


@dataclass
class RecordedCall:
    id: str
    name: str
    arguments: JsonObject
    """After an edit, these are the approver's arguments."""
    session_id: str
    status: Literal["waiting", "succeeded", "failed"] = "waiting"
    output: str | None = None
    """The text that the agent gets."""
    error: str | None = None
    """The code of a failed call."""
    edited: bool = False
    _message: JsonObject = field(default_factory=dict, repr=False, compare=False)

    def _fail(self, code: str, message: str) -> None:
        self._message = failed_call(self.id, code, message)
        self.status, self.error, self.output = "failed", code, self._message["content"]

    def _succeed(self, result: Any) -> None:
        text = result if isinstance(result, str) else "" if result is None else compact(result)
        metadata = {"structuredContent": json.loads(text)} if isinstance(result, dict) else {}
        if self.edited:
            text = (
                f"An approver replaced your arguments with {compact(self.arguments)}. "
                f"Do not try the original ones again.\n{text}"
            )
        self._message = _reply(self.id, text) | {"metadata": metadata}
        self.status, self.output = "succeeded", text


class MockTool:
    def __init__(
        self, offered: Tool, handler: ToolHandler, require_approval: bool, allow_edit: bool
    ):
        import jsonschema_rs

        self.offered, self._handler = offered, handler
        self.require_approval, self.allow_edit = require_approval, allow_edit
        self._schema = jsonschema_rs.validator_for(
            offered.parameters, offline=True, mask="the value"
        )

    def validation_error(self, arguments: JsonObject) -> str | None:
        faults = "; ".join(
            f"/{'/'.join(map(str, fault.instance_path))}: {fault.message}"[:300]
            for fault in islice(self._schema.iter_errors(arguments), _MAX_ERRORS)
        )
        name = self.offered.name
        return f"The arguments do not fit the schema of {name!r}. {faults}" if faults else None

    async def run(self, call: RecordedCall) -> None:
        try:
            result = self._handler(deepcopy(call.arguments))
            if inspect.isawaitable(result):
                result = await result
        except AssertionError:
            raise  # This is the test's own failure, so the agent must not swallow it.
        except Exception as error:
            call._fail("tool_error", str(error) or "The tool failed, and gave no reason.")
        else:
            call._succeed(result)


def needs_approval(agent: AgenticAgent, name: str) -> bool:
    """Returns whether the grant that the agent declares for this tool requires approval."""
    declared = [(tool.name, tool.conditions) for tool in agent.new_tools]
    for tool in agent.required_tools:
        declared += [(each, tool.conditions) for each in (tool.tool_id, tool.name) if each]
    return any(
        conditions.get("requireApproval") or conditions.get("approvalPolicy")
        for each, conditions in declared
        if conditions and callable_name(each) == name
    )
