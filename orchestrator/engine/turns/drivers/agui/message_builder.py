"""Builds a segment's messages from AG-UI events, and streams their text as it arrives."""

from dataclasses import dataclass, field
from uuid import uuid4

from orchestrator.domain.json import JsonObject, compact, well_formed_text
from orchestrator.domain.messages import EVENT_FAMILIES, FunctionCall, Message, ToolCall
from orchestrator.domain.segments import EmitEvent, SegmentRequest
from orchestrator.engine.turns.drivers.agui import wire
from orchestrator.engine.turns.drivers.agui.errors import malformed
from orchestrator.engine.turns.drivers.agui.request import AGENTS_ID, SUBAGENT, agents_id
from orchestrator.engine.turns.drivers.limits import Quota, SegmentLimits


@dataclass(eq=False)
class DraftMessage:
    """A message that the agent is still streaming."""

    id: str
    role: str
    rank: float
    name: str | None = None
    encrypted_value: str | None = None
    metadata: JsonObject = field(default_factory=dict)
    calls: list["DraftCall"] = field(default_factory=list)
    content: str | list[JsonObject] | None = None
    """The content of a tool message. Other roles use `deltas`."""
    tool_call_id: str | None = None
    error: str | None = None
    deltas: list[str] = field(default_factory=list)
    ended: bool = False
    _half_pair: str = ""

    @property
    def text(self) -> str:
        return "".join(self.deltas)

    def write(self, delta: str, show: EmitEvent) -> None:
        """Appends text and streams it.

        JavaScript agents may split a surrogate pair, so a first half waits for the next delta.
        """
        delta, self._half_pair = self._half_pair + delta, ""
        if "\ud800" <= delta[-1:] <= "\udbff":
            delta, self._half_pair = delta[:-1], delta[-1]
        self._append(delta, show)

    def end(self, show: EmitEvent) -> None:
        if not self.ended:
            self._append(self._half_pair, show)
            self.ended = bool(self.deltas)
            if self.ended:
                show(self._event("END"))

    def _append(self, delta: str, show: EmitEvent) -> None:
        if not delta or self.role not in EVENT_FAMILIES:
            return
        if not self.deltas:
            show(self._event("START", role=self.role))
        self.deltas.append(well_formed_text(delta))
        show(self._event("CONTENT", delta=self.deltas[-1]))

    def _event(self, phase: str, **fields: str) -> JsonObject:
        return {"type": f"{EVENT_FAMILIES[self.role]}_{phase}", "messageId": self.id, **fields}

    def message(self, calls: list["DraftCall"]) -> Message:
        text = self.text if self.role == "reasoning" else self.text or None
        return Message.model_validate(
            {
                "id": self.id,
                "role": self.role,
                "content": self.content if self.role == "tool" else text,
                "name": self.name,
                "tool_calls": [call.tool_call() for call in calls] or None,
                "tool_call_id": self.tool_call_id,
                "error": self.error,
                "encrypted_value": self.encrypted_value,
                "metadata": self.metadata or None,
            }
        )


@dataclass(eq=False)
class DraftCall:
    """A tool call that the agent is still streaming."""

    id: str
    name: str
    parent: DraftMessage
    deltas: list[str] = field(default_factory=list)
    encrypted_value: str | None = None
    result: DraftMessage | None = None

    def tool_call(self) -> ToolCall:
        arguments = well_formed_text("".join(self.deltas))
        function = FunctionCall(name=self.name, arguments=arguments if arguments.strip() else "{}")
        return ToolCall(id=self.id, function=function, encrypted_value=self.encrypted_value)


class MessageBuilder:
    """Collects the messages, tool calls and tool results that one segment adds."""

    def __init__(
        self, request: SegmentRequest, show: EmitEvent, limits: SegmentLimits, output: Quota
    ) -> None:
        history = request.messages
        self.drafts: list[DraftMessage] = []
        self.by_agents_id: dict[tuple[str, str], DraftMessage] = {}
        """The latest draft for each role and message id, using the agent's ids."""
        self.calls: dict[str, DraftCall] = {}
        self.pending_calls = _calls_without_results(history)
        """The calls that the agent began before a pause and has yet to answer itself."""
        self.late_results: dict[str, DraftMessage] = {}
        self._used_ids = {message.id for message in history}
        self._used_ids.update(agents_id(message) for message in history if message.metadata)
        # With a history window, the agent's id could clash with a message outside the window, so
        # every message gets a generated id.
        self._is_windowed = request.cut is not None
        self._renamed: dict[DraftMessage, str] = {}
        self._show = show
        self._output = output
        self._message_count = Quota(limits.messages, "messages in one step")
        self._call_count = Quota(limits.calls, "tool calls in one step")

    def handle(self, event: JsonObject) -> None:
        role = "reasoning" if event["type"].startswith("REASONING") else "assistant"
        match event["type"]:
            case "TEXT_MESSAGE_START" | "REASONING_MESSAGE_START":
                self._open_message(role, event)
            case "TEXT_MESSAGE_CONTENT" | "REASONING_MESSAGE_CONTENT":
                self.write(self._open_message(role, event), wire.text(event, "delta"))
            case "TEXT_MESSAGE_END" | "REASONING_MESSAGE_END":
                if draft := self.by_agents_id.get((role, event["messageId"])):
                    self.end(draft)
            case "TOOL_CALL_START":
                name = wire.required(event, "toolCallName", wire.MAX_NAME_LENGTH)
                self.start_call(self._parent(event), event["toolCallId"], name)
            case "TOOL_CALL_ARGS":
                self.add_arguments(event["toolCallId"], wire.text(event, "delta"))
            case "TOOL_CALL_RESULT":
                self.add_result(wire.identifier(event, "messageId"), event)
            case "REASONING_ENCRYPTED_VALUE":
                self._handle_encrypted_value(event)

    def start_message(self, role: str, agents_message_id: str, source: JsonObject) -> DraftMessage:
        self._message_count.spend()
        id = (
            agents_message_id
            if self._is_free(agents_message_id) and not self._is_windowed
            else str(uuid4())
        )
        self._used_ids.add(id)
        draft = self.by_agents_id[role, agents_message_id or id] = DraftMessage(
            id, role, rank=len(self.drafts)
        )
        if self._is_windowed:
            self._renamed[draft] = agents_message_id
        if role == "assistant":
            draft.name = wire.identifier(source, "name", wire.MAX_NAME_LENGTH) or None
            if source.get("role") in ("user", "system", "developer"):
                # An agent may not write in these roles, so the message is never shown or stored.
                draft.role = source["role"]
        if subagent := wire.identifier(source, SUBAGENT):
            draft.metadata[SUBAGENT] = subagent
        self.drafts.append(draft)
        return draft

    def add_alias(self, draft: DraftMessage, id: str) -> None:
        """Records the agent's own id for a message.

        An agent that keeps its own history would treat the message as new if it saw only our id.
        """
        if self._is_free(id) and AGENTS_ID not in draft.metadata:
            self._used_ids.add(id)
            draft.metadata[AGENTS_ID] = id

    def write(self, draft: DraftMessage, delta: str) -> None:
        self._output.spend_bytes(delta)
        draft.write(delta, self._show)

    def start_call(self, parent: DraftMessage, id: str, name: str) -> None:
        if id in self.calls:
            raise malformed(f"two tool calls in one step have the id {id!r}")
        self._call_count.spend()
        self.calls[id] = DraftCall(id, name, parent)
        parent.calls.append(self.calls[id])

    def add_arguments(self, id: str, delta: str) -> None:
        if id not in self.calls:
            raise malformed(f"arguments came for the tool call {id!r}, which is not open")
        self._output.spend_bytes(delta)
        self.calls[id].deltas.append(delta)

    def add_result(self, agents_message_id: str, source: JsonObject) -> DraftMessage | None:
        """Attaches a result to a call that has none yet. Returns the call's result, if any."""
        id = wire.required(source, "toolCallId")
        call = self.calls.get(id)
        if call and self.is_repeat(call):
            call.parent.calls.remove(self.calls.pop(id))
            call = None
        if call:
            call.result = call.result or self._result(agents_message_id, id, source)
            return call.result
        if self.pending_calls.pop(id, None):
            self.late_results[id] = self._result(agents_message_id, id, source)
        return self.late_results.get(id)

    def is_repeat(self, call: DraftCall) -> bool:
        """Whether this is a paused call announced again, as LangGraph does when it resumes."""
        return (
            call.id in self.pending_calls and self.pending_calls[call.id].function.name == call.name
        )

    def set_encrypted_value(self, target: DraftMessage | DraftCall, source: JsonObject) -> None:
        if value := wire.text(source, "encryptedValue"):
            self._output.spend_bytes(value)
            target.encrypted_value = well_formed_text(value)

    def end(self, *drafts: DraftMessage) -> None:
        for draft in drafts:
            draft.end(self._show)

    def messages(self, left_out: set[str]) -> list[Message]:
        """Returns the messages, with each result right after its call as providers require."""
        for draft, agents_message_id in self._renamed.items():
            self.add_alias(draft, agents_message_id)
        messages = [result.message([]) for result in self.late_results.values()]
        for draft in sorted(self.drafts, key=lambda draft: draft.rank):
            calls = [call for call in draft.calls if call.id not in left_out]
            is_encrypted = draft.role == "reasoning" and draft.encrypted_value
            if draft.role in EVENT_FAMILIES and (draft.deltas or calls or is_encrypted):
                messages.append(draft.message(calls))
                messages.extend(call.result.message([]) for call in calls if call.result)
        return messages

    def _is_free(self, id: str) -> bool:
        return 0 < len(id) <= wire.MAX_NAME_LENGTH and id not in self._used_ids

    def _open_message(self, role: str, event: JsonObject) -> DraftMessage:
        draft = self.by_agents_id.get((role, event["messageId"]))
        if draft and not draft.ended:
            return draft
        return self.start_message(role, event["messageId"], event)

    def _parent(self, event: JsonObject) -> DraftMessage:
        agents_message_id = wire.identifier(event, "parentMessageId")
        latest = self.drafts[-1] if self.drafts else None
        parent = (
            self.by_agents_id.get(("assistant", agents_message_id)) if agents_message_id else latest
        )
        subagent = wire.identifier(event, SUBAGENT)
        if parent and parent.role == "assistant":
            same_author = parent.metadata.get(SUBAGENT, "") == subagent
            if agents_message_id or same_author:
                return parent
        return self.start_message("assistant", agents_message_id, {SUBAGENT: subagent})

    def _result(self, agents_message_id: str, call_id: str, source: JsonObject) -> DraftMessage:
        draft = self.start_message("tool", agents_message_id, source)
        draft.tool_call_id = call_id
        draft.content = wire.result_content(source)
        draft.error = well_formed_text(wire.text(source, "error")) or None
        self._output.spend_bytes(compact([draft.content, draft.error]))
        return draft

    def _handle_encrypted_value(self, event: JsonObject) -> None:
        id = wire.required(event, "entityId")
        if event.get("subtype") == "tool-call":
            if id in self.calls:
                self.set_encrypted_value(self.calls[id], event)
            return
        known = (self.by_agents_id.get((role, id)) for role in ("reasoning", "assistant", "tool"))
        self.set_encrypted_value(
            next(filter(None, known), None) or self.start_message("reasoning", id, event), event
        )


def _calls_without_results(history: list[Message]) -> dict[str, ToolCall]:
    calls: dict[str, ToolCall] = {}
    for message in history:
        for call in message.tool_calls or ():
            calls[call.id] = call
        if calls:
            calls.pop(message.tool_call_id or "", None)
    return calls
