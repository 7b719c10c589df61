"""Drives an `llm` agent. Each segment is one request to its model."""

import re
from dataclasses import dataclass, replace

from orchestrator.domain.json import compact, parse_exact
from orchestrator.domain.messages import Message
from orchestrator.domain.segments import EmitEvent, Segment, SegmentRequest
from orchestrator.engine.runs import events
from orchestrator.engine.turns.drivers.model import prompts
from orchestrator.engine.turns.drivers.model.failover import Failover
from orchestrator.engine.turns.drivers.model.handoffs import CHOSEN
from orchestrator.engine.turns.drivers.model.toolset import Toolset
from orchestrator.engine.turns.drivers.node_context import NodeContext
from orchestrator.engine.turns.requests import Summariser
from orchestrator.infra.clients.models import Chat
from orchestrator.infra.db.tables import new_id
from orchestrator.registry.manifests import values
from orchestrator.registry.manifests.format import Llm
from orchestrator.registry.manifests.shapes import Shape
from orchestrator.registry.tools.memory_tools import MAX_CONTENT, MEMORY_SERVER

_FENCE = "```"
_HAS_CALLED = "hasCalled"


@dataclass(frozen=True)
class ModelDriver:
    context: NodeContext
    node: Llm
    failover: Failover
    summariser: Summariser

    async def next_segment(self, request: SegmentRequest, show: EmitEvent) -> Segment:
        context, node = self.context, self.node
        toolset = Toolset(context, node)
        if scan := _memory_scan(context, node):
            return scan
        shape = Shape(node.output_schema) if node.output_schema else None
        messages = (await self.summariser.add_summary(request)).messages
        chat = Chat(
            instructions=prompts.instructions(context, node),
            messages=prompts.conversation(context, node, messages),
            tools=toolset.offered(),
            output_schema=shape.schema if shape and shape.schema.get("type") == "object" else None,
            has_called_a_tool=context.progress.get(_HAS_CALLED, False),
        )
        if problem := _unmet_tool_choice(node, chat):
            return context.failed("unsupported_setting", problem)
        reply, usage = await self.failover.ask(context, node, chat, show)
        if reply.messages[-1].tool_calls:
            segment = _tool_call_segment(context, toolset, reply.messages, show)
        elif shape:
            segment = _validated_segment(context, shape, reply.messages)
        else:
            segment = _final_segment(context, reply.messages, reply.messages[-1].text)
        return replace(segment, usage=usage)


def _unmet_tool_choice(node: Llm, chat: Chat) -> str | None:
    """Only now is it known which tools are offered, as that depends on servers and grants."""
    names = [tool.name for tool in chat.tools]
    for model in () if chat.has_called_a_tool else node.models:
        if model.must_call_a_tool and not (names and model.forced_tool in (None, *names)):
            return (
                f"`toolChoice` is {model.tool_choice!r}, but the agent is offered "
                f"{', '.join(names[:20]) or 'no tool'}. Correct it, or grant the tool."
            )
    return None


def _memory_scan(context: NodeContext, node: Llm) -> Segment | None:
    """Returns a first segment that searches memory for the input, if `autoScan` is on."""
    memory = node.resources.memory
    if context.request.number > 1 or not (memory and memory.auto_scan and context.input):
        return None
    search = context.snapshot.tools_by_server[MEMORY_SERVER]["memory_search"]
    query, _ = values.as_text(context.input)
    return context.declare_call(search.key, {"query": query[:MAX_CONTENT]})


def _tool_call_segment(
    context: NodeContext, toolset: Toolset, messages: list[Message], show: EmitEvent
) -> Segment:
    sent_before = context.progress.get("replies", 0)
    calls = toolset.route(messages[-1].tool_calls or [], sent_before)
    for event in (event for message in calls.interim for event in events.text_message(message)):
        show(event)
    notes = {
        "replies": sent_before + len(calls.interim),
        "repairs": context.progress.get("repairs"),
        _HAS_CALLED: True,
        **({CHOSEN: calls.handoff} if calls.handoff else {}),
    }
    messages = [*calls.interim, *messages, *calls.results]
    segment = context.segment(*messages, progress=notes, unoffered=calls.unoffered)
    return replace(segment, calls=calls.for_gateway)


def _validated_segment(context: NodeContext, shape: Shape, messages: list[Message]) -> Segment:
    """Validates the reply against `outputSchema`. The model gets one chance to correct it."""
    text = messages[-1].text.strip()
    if text.startswith(_FENCE) and text.endswith(_FENCE):
        text = re.sub(r"^`+(json)?", "", text.rstrip("`"))
    try:
        value = shape.with_defaults(parse_exact(text))
        problem = shape.complaint_about(value)
    except ValueError as error:
        problem = f"It cannot be read as JSON: {error}"
    if problem is None:
        return _final_segment(context, messages, compact(value), is_json=True)
    if context.progress.get("repairs"):
        cause = f"The model's reply does not fit `outputSchema`, even after a repair. {problem}."
        return replace(context.failed("invalid_output", cause), messages=messages)
    words = f"That does not fit the schema. {problem}. Answer again, with the JSON alone."
    repair = Message(id=new_id(), role="developer", content=words)
    notes = {key: context.progress.get(key, 0) for key in ("replies", _HAS_CALLED)} | {"repairs": 1}
    return context.segment(*messages, repair, progress=notes)


def _final_segment(
    context: NodeContext, messages: list[Message], text: str, *, is_json: bool = False
) -> Segment:
    answer = messages[-1].model_copy(update={"content": text})
    return context.segment(*messages[:-1], answer, is_done=True, output_is_json=is_json)
