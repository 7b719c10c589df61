"""The segments of an `llm` agent that ask no model: handing off, and ending once that is done.

The model's `transfer_to_…` call only names the agent. The handoff is an `invoke_agent` call in the
next segment, so the calls beside it have settled, and a later turn can make it without the model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy.orm import undefer

from orchestrator.domain.flows import ONLY_CALL
from orchestrator.domain.handoffs import HANDOFF
from orchestrator.domain.json import JsonObject, compact, parse_exact
from orchestrator.domain.messages import Message
from orchestrator.domain.runs import RunStatus
from orchestrator.domain.segments import EmitEvent, Segment
from orchestrator.engine.calls import sent_calls
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.runs import handoffs, queries
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.turns.drivers.node_context import NodeContext
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.tables import new_id
from orchestrator.registry.manifests.format import Llm
from orchestrator.registry.manifests.shapes import Shape
from orchestrator.registry.tools.tables import INVOKE_AGENT

CHOSEN = "handoffTo"
"""A key in the run's progress: the agent that takes over next, or has taken over."""
_CALL = "handoffCall"
_BACK_TO = "handedBackTo"


@dataclass(frozen=True)
class Handoffs:
    context: NodeContext
    node: Llm
    database: Database

    async def next_segment(self, show: EmitEvent) -> Segment | None:
        """Returns None if it is the model's turn."""
        context, progress = self.context, self.context.progress
        if _CALL in progress:
            return await self._after_call(progress[_CALL], show)
        if CHOSEN in progress:
            return self._hand_to([progress[CHOSEN]])
        if context.request.number > 1 or not (self.node.handoffs or context.run.handed_to):
            return None
        async with self.database.reading() as tx:
            route = await handoffs.current_route(tx, context.run)
        if route and route[0] not in self.node.handoffs:
            return self._resume(f"{route[0]} no longer takes over from you.")
        return self._hand_to(route) if route else None

    def _hand_to(self, route: list[str]) -> Segment:
        context, target = self.context, route[0]
        if context.run.takeover and target in context.run.takeover.handed_by:
            return self._hand_back(target)
        arguments = {"agentId": target, "message": "Take over the conversation.", HANDOFF: True}
        segment = context.declare_call(INVOKE_AGENT, arguments)
        declaration = segment.messages[0].model_copy(update={"metadata": {HANDOFF: target}})
        # ONLY_CALL lets the run end with the answer, though that used up its steps or its budget.
        progress = self._model_progress | {
            CHOSEN: target,
            _CALL: segment.calls[0].id,
            ONLY_CALL: True,
        }
        declared = context.segment(declaration, progress=progress, handed_to=route)
        return replace(declared, calls=segment.calls)

    def _hand_back(self, target: str) -> Segment:
        """Ends this run. The agent that it goes back to is still waiting, with its own rights."""
        return self.context.segment(is_done=True, output="", progress={_BACK_TO: target})

    async def _after_call(self, declared_id: str, show: EmitEvent) -> Segment:
        context, run = self.context, self.context.run
        async with self.database.reading() as tx:
            runs = [*run.retried, run.id]
            call = await sent_calls.latest(tx, runs, Call.declared_id == declared_id)
            child = None
            if call and call.child_run_id:
                loaded = [undefer(Run.output), queries.WITH_PROGRESS]
                child = await tx.get(Run, call.child_run_id, options=loaded)
        if child is None or child.takeover is None:
            return self._without_takeover(declared_id, show)
        route = [child.agent_id, *(child.handed_to or ())]
        if child.status is not RunStatus.COMPLETED:
            if child.parent_run_id != run.id:  # This run is a retry.
                return self._hand_to(route)
            if child.error is None:
                return context.failed("cancelled", f"The run of {child.agent_id!r} was cancelled.")
            if child.error.code == "invalid_input":
                # If it kept the conversation, every later message could fail in the same way.
                return self._resume(f"{child.agent_id} could not take over ({child.error.message})")
            cause = f"After the handoff to {child.agent_id!r}: {child.error.message}"
            return context.failed(child.error.code, cause)
        if (back_to := child.progress.get(_BACK_TO)) == run.agent_id:
            return context.segment(progress=self._model_progress, handed_to=[])
        return self._hand_back(back_to) if back_to else self._end_with(child, route)

    def _without_takeover(self, declared_id: str, show: EmitEvent) -> Segment:
        """Handles a handoff that no child run took over.

        The gateway refused it, or an evaluation or an approver's edit supplied the answer.
        """
        messages = reversed(self.context.request.messages)
        result = next(message for message in messages if message.tool_call_id == declared_id)
        if result.error:
            target = self.context.progress[CHOSEN]
            return self._resume(f"{target} could not take over ({result.error})")
        return self.context.done(result.text, show)

    def _resume(self, cause: str) -> Segment:
        note = Message(id=new_id(), role="developer", content=f"{cause} Go on yourself.")
        return self.context.segment(note, progress=self._model_progress, handed_to=[])

    def _end_with(self, child: Run, route: list[str]) -> Segment:
        """Whoever reads this run's output relies on its `outputSchema`, whoever answered."""
        output, is_json = child.output or "", child.output_is_json
        if self.node.output_schema:
            shape = Shape(self.node.output_schema)
            try:
                value = shape.with_defaults(parse_exact(output))
                problem = shape.complaint_about(value)
            except ValueError:
                problem = "It is not JSON"
            if problem:
                return self.context.failed(
                    "invalid_output",
                    f"The answer of {route[-1]!r} does not fit the `outputSchema` of "
                    f"{self.node.id!r}. {problem}. Give both agents the same schema.",
                )
            output, is_json = compact(value), True
        return self.context.segment(
            is_done=True, output=output, output_is_json=is_json, handed_to=route
        )

    @property
    def _model_progress(self) -> JsonObject:
        ours = (CHOSEN, _CALL, ONLY_CALL)
        return {key: value for key, value in self.context.progress.items() if key not in ours}


def without_handoff_messages(messages: Sequence[Message], run: Run) -> list[Message]:
    """Leaves out the handoffs' calls, which no model made, and the copies of the turn's input."""
    calls = {
        call.id
        for message in messages
        if HANDOFF in (message.metadata or {}) and message.role == "assistant"
        for call in message.tool_calls or ()
    }
    kept = [
        message
        for message in messages
        if message.tool_call_id not in calls
        and not any(call.id in calls for call in message.tool_calls or ())
    ]
    if not run.takeover:
        return kept
    first, *later = [n for n, m in enumerate(kept) if (m.role, m.id) == ("user", run.input_id)]
    if later:
        kept[first] = kept[later[-1]]  # This run's guardrails have screened its own copy.
    return [message for number, message in enumerate(kept) if number not in later]
