"""Builds a segment from the events of one AG-UI run."""

import asyncio
from collections.abc import Iterator
from uuid import uuid4

from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.domain.messages import Message, ToolCall
from orchestrator.domain.segments import AgentFault, EmitEvent, Question, Segment, SegmentRequest
from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.turns.drivers.agui import pauses, snapshot, wire
from orchestrator.engine.turns.drivers.agui.errors import malformed
from orchestrator.engine.turns.drivers.agui.message_builder import MessageBuilder
from orchestrator.engine.turns.drivers.agui.pauses import CustomEvents, Pause
from orchestrator.engine.turns.drivers.agui.progress import Progress
from orchestrator.engine.turns.drivers.agui.state import Patcher, StateTracker
from orchestrator.engine.turns.drivers.limits import Quota, SegmentLimits
from orchestrator.engine.turns.drivers.metadata import parse_usage

_TEXT = "TEXT_MESSAGE"
_REASONING = "REASONING_MESSAGE"
_CALL = "TOOL_CALL"


class SegmentBuilder:
    """Routes each event to the message, state and pause handling, and combines the results."""

    def __init__(
        self, request: SegmentRequest, state: Json, show: EmitEvent, limits: SegmentLimits
    ) -> None:
        patcher = Patcher(limits)
        self._request = request
        self._output = Quota(limits.output_bytes, "bytes of output in one step")
        self._question_count = Quota(limits.questions, "questions in one step")
        self._normaliser = EventNormaliser()
        self._builder = MessageBuilder(request, show, limits, self._output)
        self._state = StateTracker(state, patcher, limits)
        self._custom_events = CustomEvents(show, patcher, self._output)
        self._progress = Progress(request, show, self._output)
        self._snapshot: list[JsonObject] = []

    def handle(self, event: JsonObject) -> None:
        if event["type"] == "MESSAGES_SNAPSHOT":
            self._snapshot = wire.objects(event, "messages")
        self._state.handle(event)
        self._custom_events.handle(event)
        self._progress.handle(event)
        for plain in self._normaliser.normalise(event):
            self._builder.handle(plain)

    async def finish(self, last: JsonObject) -> Segment:
        """Returns the segment, given the run's last event. Raises AgentFault if the run failed."""
        _check_outcome(last)
        builder = self._builder
        builder.end(*builder.drafts)
        self._progress.finish()
        if self._snapshot:
            snapshot.merge(self._snapshot, self._request.messages, builder)
        found = pauses.find_pauses(last, self._custom_events.graph_interrupts)
        self._question_count.spend(len(found))
        state = self._state.result(paused=bool(found))

        unanswered = {id: call for id, call in builder.calls.items() if not call.result}
        open_calls = builder.pending_calls | {
            id: call.tool_call() for id, call in unanswered.items()
        }
        own, asked_about = self._own_calls(found, open_calls)
        ours = _calls_for_gateway(last, unanswered.keys() - own)
        repeated = {id for id in own & unanswered.keys() if builder.is_repeat(unanswered[id])}
        messages = builder.messages(left_out=(unanswered.keys() - own - ours) | repeated)

        questions = []
        if found:
            hints = (pauses.pause_extension(last) or {}) | (
                state if isinstance(state, dict) else {}
            )
            # This runs in a thread, because validating the first surface imports the A2UI catalog,
            # which takes seconds.
            questions = await asyncio.to_thread(
                self._build_questions, found, asked_about, messages, hints
            )
        self._custom_events.release(
            {a2ui.surface_id_of(e) for each in questions for e in each.envelopes},
            self._progress.activity_id,
        )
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

    def _build_questions(
        self,
        found: list[Pause],
        calls: list[ToolCall | None],
        messages: list[Message],
        hints: JsonObject,
    ) -> list[Question]:
        said = [each.text for each in messages if each.role == "assistant" and each.text]
        surfaces = pauses.match_surfaces(found, self._custom_events.surfaces())
        questions = []
        for n, (pause, own, call) in enumerate(zip(found, surfaces, calls, strict=True), 1):
            surface_id = f"hitl-{self._request.run_id}-{self._request.number}-{n}"
            try:
                question = pauses.build_question(
                    pause,
                    surface_id,
                    own=own,
                    call=call,
                    last_reply="".join(said[-1:]),
                    hints=hints,
                )
            except ValueError as error:
                raise malformed(f"its question cannot be shown: {error}") from None
            self._output.spend_bytes(compact(question.dump()))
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


def _calls_for_gateway(last: JsonObject, unanswered: set[str]) -> set[str]:
    """Returns the ids of the unanswered calls that the agent wants the gateway to run."""
    listed = wire.mapping(last, "outcome").get("pendingToolCallIds")
    if not listed or not isinstance(listed, list):
        return unanswered
    return unanswered & {wire.identifier({"toolCallId": id}, "toolCallId") for id in listed}


class EventNormaliser:
    """Rewrites `*_CHUNK` events and AG-UI 0.1 events as the standard events of 1.0.

    A chunk may follow any other event, so chunked text stays open until the run ends.
    """

    def __init__(self) -> None:
        self._latest: dict[tuple[str, str], str] = {}
        """The latest id for each sub-agent and event family. An event without an id uses it."""
        self._calls: set[str] = set()
        self._chunked_reasoning: dict[str, str] = {}

    def normalise(self, event: JsonObject) -> Iterator[JsonObject]:
        kind = event["type"].replace("THINKING_TEXT_MESSAGE", _REASONING)
        family, _, phase = kind.rpartition("_")
        if family not in (_TEXT, _REASONING, _CALL) or phase == "RESULT":
            yield event
            return
        lane = wire.identifier(event, "subagentRunId")
        key = "toolCallId" if family == _CALL else "messageId"
        id = wire.identifier(event, key)
        if not id and phase != "START":
            id = self._latest.get((lane, family), "")
        if not id:
            id = wire.required(event, key) if family == _CALL else str(uuid4())
        self._latest[lane, family] = id
        if family != _REASONING and lane in self._chunked_reasoning:
            yield {"type": f"{_REASONING}_END", "messageId": self._chunked_reasoning.pop(lane)}
        if phase == "CHUNK":
            phase = "ARGS" if family == _CALL else "CONTENT"
            if family == _REASONING:
                self._chunked_reasoning[lane] = id
            elif family == _CALL and id not in self._calls:
                yield event | {"type": f"{_CALL}_START", key: id}
        if family == _CALL:
            self._calls.add(id)
        yield event | {"type": f"{family}_{phase}", key: id}
