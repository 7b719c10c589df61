"""Builds a segment's messages from AG-UI events, and streams their text as it arrives."""

from uuid import uuid4

from orchestrator.domain.json import JsonObject, compact, well_formed_text
from orchestrator.domain.messages import Message, ToolCall
from orchestrator.domain.segments import SegmentRequest, Show
from orchestrator.engine.turns.drivers.agui import wire
from orchestrator.engine.turns.drivers.agui.drafts import FAMILIES, Draft, DraftCall
from orchestrator.engine.turns.drivers.agui.faults import malformed
from orchestrator.engine.turns.drivers.agui.limits import Allowance, Limits
from orchestrator.engine.turns.drivers.agui.request import AGENTS_ID, SUBAGENT, agents_id


class Additions:
    """Collects the messages, tool calls and tool results that one segment adds."""

    def __init__(
        self, request: SegmentRequest, show: Show, limits: Limits, output: Allowance
    ) -> None:
        history = request.messages
        self.drafts: list[Draft] = []
        self.named: dict[tuple[str, str], Draft] = {}
        """The latest draft for each role and message id, using the agent's ids."""
        self.calls: dict[str, DraftCall] = {}
        self.awaited = _calls_without_results(history)
        """The calls that the agent began before a pause and has yet to answer itself."""
        self.late_results: dict[str, Draft] = {}
        self._taken = {id for message in history for id in (message.id, agents_id(message))}
        # With a history window, the agent's id could clash with a message outside the window, so
        # every message gets a generated id.
        self._is_windowed = request.cut is not None
        self._renamed: dict[Draft, str] = {}
        self._show = show
        self._output = output
        self._message_count = Allowance(limits.messages, "messages in one step")
        self._call_count = Allowance(limits.calls, "tool calls in one step")

    def take(self, event: JsonObject) -> None:
        role = "reasoning" if event["type"].startswith("REASONING") else "assistant"
        match event["type"]:
            case "TEXT_MESSAGE_START" | "REASONING_MESSAGE_START":
                self._writable(role, event)
            case "TEXT_MESSAGE_CONTENT" | "REASONING_MESSAGE_CONTENT":
                self.write(self._writable(role, event), wire.text(event, "delta"))
            case "TEXT_MESSAGE_END" | "REASONING_MESSAGE_END":
                if draft := self.named.get((role, event["messageId"])):
                    self.end(draft)
            case "TOOL_CALL_START":
                name = wire.required(event, "toolCallName", wire.MAX_NAME_LENGTH)
                self.declare(self._parent(event), event["toolCallId"], name)
            case "TOOL_CALL_ARGS":
                self.add_arguments(event["toolCallId"], wire.text(event, "delta"))
            case "TOOL_CALL_RESULT":
                self.add_result(wire.identifier(event, "messageId"), event)
            case "REASONING_ENCRYPTED_VALUE":
                self._encrypt(event)

    def begin(self, role: str, named: str, source: JsonObject) -> Draft:
        self._message_count.spend()
        id = named if self._is_free(named) and not self._is_windowed else str(uuid4())
        self._taken.add(id)
        draft = self.named[role, named or id] = Draft(id, role, rank=len(self.drafts))
        if self._is_windowed:
            self._renamed[draft] = named
        if role == "assistant":
            draft.name = wire.identifier(source, "name", wire.MAX_NAME_LENGTH) or None
            if source.get("role") in ("user", "system", "developer"):
                # An agent may not write in these roles, so the message is never shown or stored.
                draft.role = source["role"]
        if subagent := wire.identifier(source, SUBAGENT):
            draft.metadata[SUBAGENT] = subagent
        self.drafts.append(draft)
        return draft

    def also_known_as(self, draft: Draft, id: str) -> None:
        """Records the agent's own id for a message.

        An agent that keeps its own history would treat the message as new if it saw only our id.
        """
        if self._is_free(id) and AGENTS_ID not in draft.metadata:
            self._taken.add(id)
            draft.metadata[AGENTS_ID] = id

    def write(self, draft: Draft, delta: str) -> None:
        self._output.spend_on(delta)
        draft.write(delta, self._show)

    def declare(self, parent: Draft, id: str, name: str) -> None:
        if id in self.calls:
            raise malformed(f"two tool calls in one step have the id {id!r}")
        self._call_count.spend()
        self.calls[id] = DraftCall(id, name, parent)
        parent.calls.append(self.calls[id])

    def add_arguments(self, id: str, delta: str) -> None:
        if id not in self.calls:
            raise malformed(f"arguments came for the tool call {id!r}, which is not open")
        self._output.spend_on(delta)
        self.calls[id].deltas.append(delta)

    def add_result(self, named: str, source: JsonObject) -> Draft | None:
        """Attaches a result to a call that has none yet. Returns the call's result, if any."""
        id = wire.required(source, "toolCallId")
        call = self.calls.get(id)
        if call and self.repeats(call):
            call.parent.calls.remove(self.calls.pop(id))
            call = None
        if call:
            call.result = call.result or self._result(named, id, source)
            return call.result
        if self.awaited.pop(id, None):
            self.late_results[id] = self._result(named, id, source)
        return self.late_results.get(id)

    def repeats(self, call: DraftCall) -> bool:
        """Whether this is a paused call announced again, as LangGraph does when it resumes."""
        return call.id in self.awaited and self.awaited[call.id].function.name == call.name

    def seal(self, target: Draft | DraftCall, source: JsonObject) -> None:
        if value := wire.text(source, "encryptedValue"):
            self._output.spend_on(value)
            target.encrypted_value = well_formed_text(value)

    def end(self, *drafts: Draft) -> None:
        for draft in drafts:
            draft.end(self._show)

    def messages(self, left_out: set[str]) -> list[Message]:
        """Returns the messages, with each result right after its call as providers require."""
        for draft, named in self._renamed.items():
            self.also_known_as(draft, named)
        messages = [result.message([]) for result in self.late_results.values()]
        for draft in sorted(self.drafts, key=lambda draft: draft.rank):
            calls = [call for call in draft.calls if call.id not in left_out]
            sealed = draft.role == "reasoning" and draft.encrypted_value
            if draft.role in FAMILIES and (draft.deltas or calls or sealed):
                messages.append(draft.message(calls))
                messages.extend(call.result.message([]) for call in calls if call.result)
        return messages

    def _is_free(self, id: str) -> bool:
        return 0 < len(id) <= wire.MAX_NAME_LENGTH and id not in self._taken

    def _writable(self, role: str, event: JsonObject) -> Draft:
        draft = self.named.get((role, event["messageId"]))
        if draft and not draft.ended:
            return draft
        return self.begin(role, event["messageId"], event)

    def _parent(self, event: JsonObject) -> Draft:
        named = wire.identifier(event, "parentMessageId")
        latest = self.drafts[-1] if self.drafts else None
        parent = self.named.get(("assistant", named)) if named else latest
        subagent = wire.identifier(event, SUBAGENT)
        if parent and parent.role == "assistant":
            same_author = parent.metadata.get(SUBAGENT, "") == subagent
            if named or same_author:
                return parent
        return self.begin("assistant", named, {SUBAGENT: subagent})

    def _result(self, named: str, call_id: str, source: JsonObject) -> Draft:
        draft = self.begin("tool", named, source)
        draft.tool_call_id = call_id
        draft.content = wire.result_content(source)
        draft.error = well_formed_text(wire.text(source, "error")) or None
        self._output.spend_on(compact([draft.content, draft.error]))
        return draft

    def _encrypt(self, event: JsonObject) -> None:
        id = wire.required(event, "entityId")
        if event.get("subtype") == "tool-call":
            if id in self.calls:
                self.seal(self.calls[id], event)
            return
        known = (self.named.get((role, id)) for role in ("reasoning", "assistant", "tool"))
        self.seal(next(filter(None, known), None) or self.begin("reasoning", id, event), event)


def _calls_without_results(history: list[Message]) -> dict[str, ToolCall]:
    calls: dict[str, ToolCall] = {}
    for message in history:
        calls.update({call.id: call for call in message.tool_calls or []})
        calls.pop(message.tool_call_id or "", None)
    return calls
