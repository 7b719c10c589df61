"""A segment's messages while they are still being written."""

from dataclasses import dataclass, field

from orchestrator.domain.json import JsonObject, well_formed_text
from orchestrator.domain.messages import FunctionCall, Message, ToolCall
from orchestrator.domain.segments import Show

FAMILIES = {"assistant": "TEXT_MESSAGE", "reasoning": "REASONING_MESSAGE"}


@dataclass(eq=False)
class Draft:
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

    def write(self, delta: str, show: Show) -> None:
        """Appends text and streams it.

        JavaScript agents may split a surrogate pair, so a first half waits for the next delta.
        """
        delta, self._half_pair = self._half_pair + delta, ""
        if "\ud800" <= delta[-1:] <= "\udbff":
            delta, self._half_pair = delta[:-1], delta[-1]
        self._append(delta, show)

    def end(self, show: Show) -> None:
        if not self.ended:
            self._append(self._half_pair, show)
            self.ended = bool(self.deltas)
            if self.ended:
                show(self._event("END"))

    def _append(self, delta: str, show: Show) -> None:
        if not delta or self.role not in FAMILIES:
            return
        if not self.deltas:
            show(self._event("START", role=self.role))
        self.deltas.append(well_formed_text(delta))
        show(self._event("CONTENT", delta=self.deltas[-1]))

    def _event(self, phase: str, **fields: str) -> JsonObject:
        return {"type": f"{FAMILIES[self.role]}_{phase}", "messageId": self.id, **fields}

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
    parent: Draft
    deltas: list[str] = field(default_factory=list)
    encrypted_value: str | None = None
    result: Draft | None = None

    def tool_call(self) -> ToolCall:
        arguments = well_formed_text("".join(self.deltas))
        function = FunctionCall(name=self.name, arguments=arguments if arguments.strip() else "{}")
        return ToolCall(id=self.id, function=function, encrypted_value=self.encrypted_value)
