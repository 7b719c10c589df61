"""Builds a segment from the events of one AG-UI run."""

import asyncio

from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.domain.messages import Message, ToolCall
from orchestrator.domain.segments import AgentFault, Question, Segment, SegmentRequest, Show
from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.turns.drivers.agui import guide, pauses, snapshot, wire
from orchestrator.engine.turns.drivers.agui.additions import Additions
from orchestrator.engine.turns.drivers.agui.carried import Carried
from orchestrator.engine.turns.drivers.agui.chunks import Expander
from orchestrator.engine.turns.drivers.agui.faults import malformed
from orchestrator.engine.turns.drivers.agui.limits import Allowance, Limits
from orchestrator.engine.turns.drivers.agui.pauses import Pause
from orchestrator.engine.turns.drivers.agui.state import Patcher, State
from orchestrator.engine.turns.drivers.metadata import parse_usage


class Assembly:
    """Routes each event to the message, state and pause handling, and combines the results."""

    def __init__(self, request: SegmentRequest, state: Json, show: Show, limits: Limits) -> None:
        patcher = Patcher(limits)
        self._request = request
        self._output = Allowance(limits.output_bytes, "bytes of output in one step")
        self._question_count = Allowance(limits.questions, "questions in one step")
        self._expander = Expander()
        self._additions = Additions(request, show, limits, self._output)
        self._state = State(state, patcher, limits)
        self._carried = Carried(show, patcher, self._output)
        self._snapshot: list[JsonObject] = []

    def take(self, event: JsonObject) -> None:
        if event["type"] == "MESSAGES_SNAPSHOT":
            self._snapshot = wire.objects(event, "messages")
        self._state.take(event)
        self._carried.take(event)
        for plain in self._expander.expand(event):
            self._additions.take(plain)

    async def finish(self, last: JsonObject) -> Segment:
        """Returns the segment, given the run's last event. Raises AgentFault if the run failed."""
        _check_outcome(last)
        additions = self._additions
        additions.end(*additions.drafts)
        if self._snapshot:
            snapshot.merge(self._snapshot, self._request.messages, additions)
        found = pauses.find(last, self._carried.graph_interrupts)
        self._question_count.spend(len(found))
        state = self._state.result(paused=bool(found))

        unanswered = {id: call for id, call in additions.calls.items() if not call.result}
        open_calls = additions.awaited | {id: call.tool_call() for id, call in unanswered.items()}
        own, asked_about = self._own_calls(found, open_calls)
        ours = _left_to_us(last, unanswered.keys() - own)
        repeated = {id for id in own & unanswered.keys() if additions.repeats(unanswered[id])}
        messages = additions.messages(left_out=(unanswered.keys() - own - ours) | repeated)

        questions = []
        if found:
            hints = (guide.governance(last) or {}) | (state if isinstance(state, dict) else {})
            # This runs in a thread, because validating the first surface imports the A2UI catalog,
            # which takes seconds.
            questions = await asyncio.to_thread(self._ask, found, asked_about, messages, hints)
        self._carried.release({a2ui.surface_id_of(e) for each in questions for e in each.envelopes})
        calls = [call for each in messages for call in each.tool_calls or [] if call.id in ours]
        return Segment(messages, state, calls, questions, parse_usage(last.get("usage")))

    def _own_calls(
        self, found: list[Pause], open_calls: dict[str, ToolCall]
    ) -> tuple[set[str], list[ToolCall | None]]:
        """Returns the ids of the calls that the agent answers itself, and each pause's call."""
        own = {pause.tool_call_id for pause in found} & open_calls.keys()
        unnamed = []
        if any(pause.from_graph for pause in found):
            # When LangGraph pauses in or before one of its own tools, it does not say which call is
            # waiting.
            offered = {tool.name for tool in self._request.tools}
            unnamed = [
                call
                for call in open_calls.values()
                if call.function.name not in offered and call.id not in own
            ]
        spare = iter(unnamed)
        asked_about = [open_calls.get(pause.tool_call_id) or next(spare, None) for pause in found]
        return own | {call.id for call in unnamed}, asked_about

    def _ask(
        self,
        found: list[Pause],
        calls: list[ToolCall | None],
        messages: list[Message],
        hints: JsonObject,
    ) -> list[Question]:
        said = [each.text for each in messages if each.role == "assistant" and each.text]
        surfaces = pauses.own_surfaces(found, self._carried.surfaces())
        questions = []
        for n, (pause, own, call) in enumerate(zip(found, surfaces, calls, strict=True), 1):
            surface_id = f"hitl-{self._request.run_id}-{self._request.number}-{n}"
            try:
                question = pauses.question(
                    pause,
                    surface_id,
                    own=own,
                    call=call,
                    last_words="".join(said[-1:]),
                    hints=hints,
                )
            except ValueError as error:
                raise malformed(f"its question cannot be shown: {error}") from None
            self._output.spend_on(compact(question.dump()))
            questions.append(question)
        return questions


def _check_outcome(last: JsonObject) -> None:
    if last["type"] == "RUN_ERROR":
        code = f" ({last['code']})" if last.get("code") else ""
        cause = last.get("message") or "it gave no reason, so see its log"
        raise AgentFault("agent_error", f"The agent failed{code}: {cause}")
    outcome = last.get("outcome") or "success"
    kind = outcome.get("type") if isinstance(outcome, dict) else outcome
    if kind == "cancelled":
        raise AgentFault("agent_error", "The agent cancelled its own run. Its log should say why.")
    if kind != "success" and not (kind == "interrupt" and isinstance(outcome, dict)):
        raise malformed(f"the outcome {kind!r:.100} is not one of AG-UI 1.0")


def _left_to_us(last: JsonObject, unanswered: set[str]) -> set[str]:
    """Returns the ids of the unanswered calls that the agent wants the gateway to run."""
    listed = wire.mapping(last, "outcome").get("pendingToolCallIds")
    if not listed or not isinstance(listed, list):
        return unanswered
    return unanswered & {wire.identifier({"toolCallId": id}, "toolCallId") for id in listed}
