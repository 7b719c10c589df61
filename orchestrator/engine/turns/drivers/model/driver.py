"""Drives an `llm` agent. Each segment is one request to its model."""

import re
from dataclasses import dataclass, replace

from orchestrator.domain.json import compact, parse_exact
from orchestrator.domain.messages import Message
from orchestrator.domain.segments import Segment, SegmentRequest, Show
from orchestrator.engine.runs import events
from orchestrator.engine.turns.drivers.model import prompts
from orchestrator.engine.turns.drivers.model.failover import Failover
from orchestrator.engine.turns.drivers.model.toolset import Toolbox
from orchestrator.engine.turns.drivers.node_context import NodeContext
from orchestrator.engine.turns.summarising import Summariser
from orchestrator.infra.clients.models import Chat
from orchestrator.infra.db.tables import new_id
from orchestrator.registry.manifests import values
from orchestrator.registry.manifests.format import Llm
from orchestrator.registry.manifests.shapes import Shape
from orchestrator.registry.tools.of_memory import MAX_CONTENT, MEMORY_SERVER

_FENCE = "```"


@dataclass(frozen=True)
class ModelDriver:
    here: NodeContext
    node: Llm
    failover: Failover
    summariser: Summariser

    async def next_segment(self, request: SegmentRequest, show: Show) -> Segment:
        here, node = self.here, self.node
        toolbox = Toolbox(here, node)
        if scan := _memory_scan(here, node):
            return scan
        shape = Shape(node.output_schema) if node.output_schema else None
        messages = (await self.summariser.summarised(request)).messages
        chat = Chat(
            instructions=prompts.instructions(here, node),
            messages=prompts.conversation(here, node, messages),
            tools=toolbox.offered(),
            output_schema=shape.schema if shape and shape.schema.get("type") == "object" else None,
        )
        reply, usage = await self.failover.ask(here, node, chat, show)
        if reply.messages[-1].tool_calls:
            segment = _calling(here, toolbox, reply.messages, show)
        elif shape:
            segment = _checked(here, shape, reply.messages)
        else:
            segment = _answered(here, reply.messages, reply.messages[-1].text)
        return replace(segment, usage=usage)


def _memory_scan(here: NodeContext, node: Llm) -> Segment | None:
    """Returns a first segment that searches memory for the input, if `autoScan` is on."""
    memory = node.resources.memory
    if here.request.number > 1 or not (memory and memory.auto_scan and here.given):
        return None
    search = here.snapshot.tools_by_server[MEMORY_SERVER]["memory_search"]
    query, _ = values.as_text(here.given)
    return here.declare_call(search.key, {"query": query[:MAX_CONTENT]})


def _calling(here: NodeContext, toolbox: Toolbox, said: list[Message], show: Show) -> Segment:
    sent_before = here.progress.get("replies", 0)
    calls = toolbox.sort(said[-1].tool_calls or [], sent_before)
    for event in (event for message in calls.interim for event in events.said(message)):
        show(event)
    notes = {"replies": sent_before + len(calls.interim), "repairs": here.progress.get("repairs")}
    messages = [*calls.interim, *said, *calls.results]
    segment = here.segment(*messages, progress=notes, unoffered=calls.unoffered)
    return replace(segment, calls=calls.for_gateway)


def _checked(here: NodeContext, shape: Shape, said: list[Message]) -> Segment:
    """Validates the reply against `outputSchema`. The model gets one chance to correct it."""
    text = said[-1].text.strip()
    if text.startswith(_FENCE) and text.endswith(_FENCE):
        text = re.sub(r"^`+(json)?", "", text.rstrip("`"))
    try:
        value = shape.with_defaults(parse_exact(text))
        complaint = shape.complaint_about(value)
    except ValueError as error:
        complaint = f"It cannot be read as JSON: {error}"
    if complaint is None:
        return _answered(here, said, compact(value), is_json=True)
    if here.progress.get("repairs"):
        cause = f"The model's reply does not fit `outputSchema`, even after a repair. {complaint}."
        return replace(here.failed("invalid_output", cause), messages=said)
    words = f"That does not fit the schema. {complaint}. Answer again, with the JSON alone."
    repair = Message(id=new_id(), role="developer", content=words)
    notes = {"replies": here.progress.get("replies", 0), "repairs": 1}
    return here.segment(*said, repair, progress=notes)


def _answered(
    here: NodeContext, said: list[Message], text: str, *, is_json: bool = False
) -> Segment:
    answer = said[-1].model_copy(update={"content": text})
    return here.segment(*said[:-1], answer, is_done=True, output_is_json=is_json)
