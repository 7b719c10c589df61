"""LangGraph: use `GovernedToolNode(tools)` in place of `ToolNode(tools)`."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import deepcopy
from functools import partial
from typing import Any
from uuid import uuid4

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.runnables.config import get_callback_manager_for_config
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.graph import StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest, msg_content_output
from langgraph.pregel import Pregel
from langgraph.types import Command, interrupt
from pydantic import JsonValue, TypeAdapter, ValidationError

from agentic_sdk.calls import Call, CallClient
from agentic_sdk.errors import CallPendingError, ToolError
from agentic_sdk.integrations._common import declaration, governed_name, with_defaults
from agentic_sdk.integrations._interceptor import (
    Arguments,
    HandledFailure,
    Interceptor,
    Pause,
    Reply,
    ToolCall,
)

__all__ = ["GovernedToolNode"]

_JSON: TypeAdapter[JsonValue] = TypeAdapter(JsonValue)
_LOST_COMMAND = (
    "The tool has already run, but what it changed in the graph's state could not be restored. "
    "Do not call it again. Its result: "
)


class GovernedToolNode(ToolNode):
    """A `ToolNode` whose calls go through the gateway. It takes `ToolNode`'s options too.

    Tools named in `exempt` run unchecked. After `wait` seconds without a person's decision, the
    graph is interrupted.
    """

    def __init__(
        self,
        tools: Sequence[BaseTool | Callable[..., Any]],
        *,
        exempt: Iterable[str] = (),
        wait: float | None = None,
        on_waiting: Callable[[Call], Any] | None = None,
        client: CallClient | None = None,
        messages_key: str = "messages",
        wrap_tool_call: Callable[..., Any] | None = None,
        awrap_tool_call: Callable[..., Awaitable[Any]] | None = None,
        **options: Any,
    ):
        ours = ToolCallWrapper(Interceptor(exempt, wait, on_waiting, client), messages_key)
        # The program's wrappers go outside, so that the call that is checked is the one that runs.
        wrap: Any = _nested(wrap_tool_call, ours.wrap)
        awrap: Any = _nested(awrap_tool_call, ours.awrap)
        if wrap_tool_call and not awrap_tool_call:
            awrap = None  # ToolNode then uses the program's synchronous wrapper in async runs.
        super().__init__(
            tools, messages_key=messages_key, wrap_tool_call=wrap, awrap_tool_call=awrap, **options
        )


def _nested(outer: Callable[..., Any] | None, inner: Callable[..., Any]) -> Callable[..., Any]:
    if outer is None:
        return inner
    return lambda request, handler: outer(request, partial(inner, handler=handler))


class ToolCallWrapper:
    """The `wrap_tool_call` functions of the node above, and of LangChain's middleware."""

    def __init__(self, interceptor: Interceptor, messages_key: str = "messages"):
        self._interceptor = interceptor
        self._messages_key = messages_key

    def wrap(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        execution = _Execution(request, self._messages_key)

        def execute(arguments: Arguments) -> Any:
            try:
                with execution.approved(arguments) as edited:
                    return execution.returned(handler(edited))
            except GraphBubbleUp as signal:
                return execution.signalled(signal)

        with execution.conversation(self._interceptor):
            if request.tool_call["name"] in self._interceptor.exempt:
                return handler(request)
            call = execution.call()
            while True:
                with _interrupt_if_pending():
                    return execution.output(self._interceptor.run(call, execute, execution.to_json))

    async def awrap(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        execution = _Execution(request, self._messages_key)

        async def execute(arguments: Arguments) -> Any:
            try:
                with execution.approved(arguments) as edited:
                    return execution.returned(await handler(edited))
            except GraphBubbleUp as signal:
                return execution.signalled(signal)

        with execution.conversation(self._interceptor):
            if request.tool_call["name"] in self._interceptor.exempt:
                return await handler(request)
            call = execution.call()
            while True:
                with _interrupt_if_pending():
                    reply = await self._interceptor.arun(call, execute, execution.to_json)
                    return execution.output(reply)


@contextmanager
def _interrupt_if_pending() -> Iterator[None]:
    try:
        yield
    except CallPendingError as pending:
        # The value that resumes the graph approves nothing: the caller asks the server again.
        interrupt({"tool": pending.tool, "url": pending.url})


class _AsApproved(BaseCallbackHandler):
    """Stops middleware that is listed after ours from repeating or changing an approved call."""

    raise_error = True
    run_inline = True

    def __init__(self, arguments: Arguments):
        self._approved = deepcopy(arguments)
        self._has_started = False

    def on_tool_start(self, *_: Any, inputs: Arguments | None = None, **__: Any) -> None:
        given = inputs or {}
        if self._has_started or any(given.get(k, v) != v for k, v in self._approved.items()):
            raise ToolError(
                "Middleware repeated or changed a call after it was approved, and was stopped. "
                "List Governance() last in `middleware`."
            )
        self._has_started = True


class _Execution:
    """Translates one call, and its output, between LangGraph's forms and the gateway's."""

    def __init__(self, request: ToolCallRequest, messages_key: str):
        self._request = request
        self._id = request.tool_call["id"]
        self._key = messages_key
        self._output: Any = None
        state = request.state
        if isinstance(state, dict):
            state = state.get(messages_key, [])
        elif not isinstance(state, list):
            state = getattr(state, messages_key, [])
        self._history = [message for message in state if isinstance(message, BaseMessage)]
        self._answers = [message for message in self._history if isinstance(message, AIMessage)]
        self._thread = request.runtime.config.get("configurable", {}).get("thread_id")

    def conversation(self, interceptor: Interceptor) -> AbstractContextManager[Any]:
        session = self._thread
        if session is None:
            session = (self._answers and self._answers[0].id) or uuid4().hex
        # LangChain marks with `lc_source` what it writes in the user's role, such as summaries.
        asked = (
            str(message.text)
            for message in reversed(self._history)
            if isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs
        )
        return interceptor.conversation(str(session), next(asked, ""))

    def call(self) -> ToolCall:
        name, arguments = self._request.tool_call["name"], self._request.tool_call["args"]
        if tool := self._request.tool:
            name = governed_name(name, _function(tool))
            arguments = with_defaults(arguments, _schema(tool))
        # Models reuse call ids, and programs reuse threads, so the message's id is a part of it.
        # Without a thread nothing is resumed, and only a retry of the same task repeats a call.
        scope = self._answers[-1].id if self._answers and self._thread is not None else None
        if not scope:
            info = self._request.runtime.execution_info
            scope = info.task_id if info else uuid4().hex
        return ToolCall(name, arguments, f"{scope}/{self._id}")

    @contextmanager
    def approved(self, arguments: Arguments) -> Iterator[ToolCallRequest]:
        config = self._request.runtime.config
        callbacks = config.get("callbacks")
        guarded = get_callback_manager_for_config(config).copy()
        guarded.add_handler(_AsApproved(arguments), inherit=False)
        config["callbacks"] = guarded
        try:
            yield self._request.override(tool_call={**self._request.tool_call, "args": arguments})
        finally:
            config["callbacks"] = callbacks

    def returned(self, output: Any) -> Any:
        if isinstance(output, ToolMessage) and output.status == "error":
            raise HandledFailure(str(output.text), output)
        return output

    def signalled(self, signal: GraphBubbleUp) -> Any:
        # A command for the parent graph ends the tool, where an interrupt only pauses it.
        return signal if isinstance(signal, ParentCommand) else Pause(signal)

    def to_json(self, output: Any) -> Any:
        self._output = output
        message = self._own_message(output)
        content = message.content if message else ""
        if isinstance(output, ToolMessage):
            return content
        return {"content": content, "command": self._saved(output)}

    def output(self, reply: Reply) -> Any:
        output, content = self._output, reply.value
        if reply.is_original:
            output = reply.value
        elif reply.is_error:
            return self._message(content, status="error")
        else:
            is_command = isinstance(content, dict) and content.keys() == {"content", "command"}
            content = content["content"] if is_command else content
            if output is None and is_command:
                output = self._restored(reply.value["command"], content)
            elif output is None:
                output = self._message(content)
            elif changed := self._own_message(output):
                changed.content = _content(content)
        if reply.notice and (message := self._own_message(output)):
            if isinstance(message.content, str):
                message.content = f"{reply.notice}\n{message.content}"
            else:
                message.content = [{"type": "text", "text": reply.notice}, *message.content]
        if isinstance(output, ParentCommand):
            raise output
        return output

    def _message(self, content: Any, **fields: Any) -> ToolMessage:
        name = self._request.tool_call["name"]
        return ToolMessage(_content(content), tool_call_id=self._id, name=name, **fields)

    def _own_message(self, output: Any) -> ToolMessage | None:
        if isinstance(output, ParentCommand):
            return self._own_message(output.args[0])
        if isinstance(output, Command):
            return self._own_message(output.update)
        if isinstance(output, dict):
            messages = output.get(self._key)
            if isinstance(messages, list):
                # In place, so that a guardrail's change reaches a message given as a dictionary.
                messages[:] = convert_to_messages(messages)
            return self._own_message(messages)
        if isinstance(output, list):
            return next(filter(None, map(self._own_message, output)), None)
        is_own = isinstance(output, ToolMessage) and output.tool_call_id == self._id
        return output if is_own else None

    def _saved(self, output: Any) -> JsonValue:
        """A command without its tool message, if JSON can hold all of it."""
        if not isinstance(output, Command) or not isinstance(output.update, dict):
            return None
        if len(output.update.get(self._key, [])) != 1:
            return None
        update = {key: value for key, value in output.update.items() if key != self._key}
        try:
            return _JSON.validate_python(
                {"update": update, "goto": output.goto or [], "graph": output.graph}
            )
        except ValidationError:
            return None

    def _restored(self, saved: Any, content: Any) -> Any:
        if saved is None:
            return self._message(f"{_LOST_COMMAND}{content}", status="error")
        update = {**saved["update"], self._key: [self._message(content)]}
        return Command(update=update, goto=saved["goto"], graph=saved["graph"])


def _content(value: Any) -> Any:
    return msg_content_output(value)


def _function(tool: BaseTool) -> Any:
    return getattr(tool, "func", None) or getattr(tool, "coroutine", None)


def tools_of(agent: object) -> list[dict[str, Any]] | None:
    """The tools of a `ToolNode`, or of those in a graph and its subgraphs."""
    if isinstance(agent, ToolNode):
        return [
            declaration(name, tool.description, _schema(tool), _function(tool))
            for name, tool in agent.tools_by_name.items()
        ]
    nodes: list[object]
    if isinstance(agent, StateGraph):
        nodes = [node.runnable for node in agent.nodes.values()]
    elif isinstance(agent, Pregel):
        nodes = [node.bound for node in agent.nodes.values()]
    else:
        return None
    return [tool for node in nodes for tool in tools_of(node) or []]


def _schema(tool: BaseTool) -> dict[str, Any]:
    if isinstance(tool.args_schema, dict):
        return tool.args_schema
    return dict(convert_to_openai_function(tool)["parameters"])
