"""Exposes the orchestrator's tools as LangChain tools.

Calling one interrupts its node. LangGraph later reruns that node from the start, and the same call
then returns the result.
"""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from agentic_sdk.adapters._common import schema_of
from agentic_sdk.errors import AgentError
from agentic_sdk.replies import tool_call
from agentic_sdk.turns import Tool, ToolCall, ToolResult

CALL = "platform-call"
"""The id of the interrupt that a call raises."""

_current: ContextVar["TurnCalls"] = ContextVar("calls")


@dataclass
class TurnCalls:
    """The tool calls of one turn, keyed by their task, content and repeat count."""

    offered: list[Tool]
    results: dict[str, ToolResult]
    wanted: dict[str, ToolCall] = field(default_factory=dict)
    _made: Counter[str] = field(default_factory=Counter)
    _read: set[str] = field(default_factory=set)

    @contextmanager
    def current(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def result_of(self, call: ToolCall) -> ToolResult:
        task = get_config()["configurable"]["checkpoint_ns"]
        content = f"{task}\n{json.dumps([call.name, call.arguments], sort_keys=True)}"
        self._made[content] += 1
        key = f"{content}{self._made[content]}"
        if key in self.results:
            self._read.add(key)
            return self.results[key]
        self.wanted[key] = call
        raise GraphInterrupt([Interrupt(None, CALL)])

    def check_repeated(self) -> None:
        """Fails if a rerun node changed its call, because every variant would then be executed."""
        unread = {task_of(key) for key in self.results.keys() - self._read}
        for key, call in self.wanted.items():
            if task_of(key) in unread:
                raise AgentError(
                    f"A node called {call.name} differently when LangGraph ran it again. "
                    "Choose the arguments in an earlier node."
                )


def task_of(key: str) -> str:
    return key.partition("\n")[0]


class _PlatformTool(BaseTool):
    # LangChain passes the call's id only to `run`.
    def run(self, tool_input: Any, *_: Any, tool_call_id: str | None = None, **__: Any) -> Any:
        result = _current.get().result_of(tool_call(self.name, tool_input, tool_call_id))
        if tool_call_id is None:
            return result.output
        return ToolMessage(
            result.output,
            tool_call_id=tool_call_id,
            name=self.name,
            artifact=result.structured,
            status="error" if result.error else "success",
        )

    async def arun(self, *arguments: Any, **options: Any) -> Any:
        return self.run(*arguments, **options)

    def _run(self, **arguments: Any) -> Any:
        return self.run(arguments)


def platform_tools() -> list[BaseTool]:
    """Returns the tools that the agent may call in this turn. Call it inside a node."""
    if (calls := _current.get(None)) is None:
        raise RuntimeError(
            "The orchestrator's tools are known only during a turn. Call platform_tools() in a "
            "node, or give LangGraphAdapter a function that builds the graph from them."
        )
    return [
        _PlatformTool(
            name=tool.name,
            description=tool.description,
            args_schema=schema_of(tool),
        )
        for tool in calls.offered
    ]
