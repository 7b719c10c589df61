"""Drives a flow's tool, approval or `ref` step, which makes one call and returns its result."""

from contextlib import suppress
from dataclasses import dataclass

from orchestrator.domain.flows import ONLY_CALL
from orchestrator.domain.json import Json, JsonObject, compact, float_or_text, parse
from orchestrator.domain.segments import EmitEvent, Segment, SegmentRequest
from orchestrator.engine.provisioning import tool_bindings
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.turns.drivers.flow.edits import EDIT_NOT_APPLIED, EDITED
from orchestrator.engine.turns.drivers.node_context import NodeContext
from orchestrator.infra.db.database import Database
from orchestrator.registry.manifests import uses, values
from orchestrator.registry.manifests.format import Approval, Step, ToolStep
from orchestrator.registry.tools.tables import APPROVE_STEP, INVOKE_AGENT


@dataclass(frozen=True)
class CallStepDriver:
    context: NodeContext
    node: ToolStep | Approval | Step
    database: Database

    async def next_segment(self, request: SegmentRequest, show: EmitEvent) -> Segment:
        context, node = self.context, self.node
        if request.number == 1:
            return context.declare_call(*_call_of(context, node), progress={ONLY_CALL: True})
        result = next(m for m in reversed(request.messages) if m.role == "tool")
        if result.error:
            code, _, message = result.error.partition(": ")
            return context.failed(code, message)
        about = result.metadata or {}
        structured = about.get("structuredContent")
        text = result.text.partition("\n")[2] if "editedArgs" in about else result.text
        # The call took effect, but it produced no value that the step can use.
        if problem := about.get("resultError"):
            return context.failed(problem, text.partition("\n")[0])
        if isinstance(node, Approval):
            return _approved(context, node, structured or {}, "editedArgs" in about, show)
        if isinstance(node, Step):
            id = (structured or {}).get("runId", "")
            async with self.database.reading() as tx:
                invoked = await tx.get(Run, id, options=[queries.WITH_PROGRESS])
            output = values.from_text_strict(text, bool(invoked and invoked.output_is_json))
            edited = invoked.progress.get(EDITED, []) if invoked else []
            return context.done(output, show, progress={EDITED: edited})
        return context.done(_value_of(text, structured), show)


def _approved(
    context: NodeContext, node: Approval, arguments: JsonObject, is_edited: bool, show: EmitEvent
) -> Segment:
    result = arguments.get("input")
    if not is_edited:
        return context.done(result, show)
    _, asked = _call_of(context, node)
    if result == asked["input"] and any(asked.get(k) != v for k, v in arguments.items()):
        message = "The approver's edit left `input` as it was, and later steps read only that."
        return context.failed(EDIT_NOT_APPLIED, f"{message} Start again, and edit `input`.")
    return context.done(result, show, progress={EDITED: [context.run.id]})


def _call_of(context: NodeContext, node: ToolStep | Approval | Step) -> tuple[str, JsonObject]:
    match node:
        case Step():
            message, _ = values.as_text(context.input)
            return INVOKE_AGENT, {"agentId": node.ref, "message": message, "version": node.version}
        case Approval():
            asked = (
                values.fill_text(node.prompt, context.state) if node.prompt else node.description
            )
            return APPROVE_STEP, {
                "step": node.name or node.id,
                "message": asked,
                "input": context.input,
                "approvalPolicy": node.approval_policy,
            }
    (binding,) = tool_bindings.bind_tools(
        node, context.state, context.snapshot, context.run.client_tools
    )
    fixed = tool_bindings.fixed_arguments(node, uses.params_of(node), context.state)
    return binding.target, binding.pinned | fixed


def _value_of(text: str, structured: Json) -> Json:
    """Returns a tool's result, without the `{"result": …}` that MCP puts around a non-object."""
    structured = _unrounded(structured, text)
    match structured:
        case {"result": inner} if len(structured) == 1:
            return structured if _parsed(text) == structured else inner
        case None:
            return _parsed(text)
    return structured


def _unrounded(structured: Json, text: str) -> Json:
    """Restores digits that structured content lost as floats, from the text that repeats it."""
    with suppress(ValueError):
        rounded, whole = parse(text), parse(text, float_or_text)
        if rounded != whole and structured in (rounded, {"result": rounded}):
            return whole if structured == rounded else {"result": whole}
    return structured


def _parsed(text: str) -> Json:
    with suppress(ValueError):
        value = parse(text, float_or_text)
        if isinstance(value, dict | list) or (compact(value) == text and text[0] != '"'):
            return value
    return text
