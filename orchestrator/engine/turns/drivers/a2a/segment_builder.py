"""Builds a segment from the messages, artifacts and final status of an A2A task."""

from typing import Literal

from orchestrator.domain.json import Json, compact, digest, parse
from orchestrator.domain.messages import EVENT_FAMILIES, Message
from orchestrator.domain.segments import AgentFault, EmitEvent, Question, Segment, Usage
from orchestrator.engine.delegation.tables import Pause
from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.turns.drivers.a2a import errors, wire
from orchestrator.engine.turns.drivers.a2a.client import LIMITS
from orchestrator.engine.turns.drivers.a2a.drawings import Drawings
from orchestrator.engine.turns.drivers.a2a.files import TaskFiles
from orchestrator.engine.turns.drivers.limits import Quota
from orchestrator.engine.turns.drivers.metadata import GOVERNANCE, parse_usage
from orchestrator.infra.db.tables import new_id

_SEPARATOR = "\n\n"


class _StreamedMessage:
    """A message that is streamed to readers as it grows."""

    def __init__(self, show: EmitEvent, role: Literal["assistant", "reasoning"] = "assistant"):
        self._role = role
        self._show = show
        self._id = new_id()
        self._pieces: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def add(self, text: str, *, after: str = "") -> None:
        if not text:
            return
        if not self._pieces:
            self._emit("START", role=self._role)
        self._pieces.append(delta := after + text if self._pieces else text)
        self._emit("CONTENT", delta=delta)

    def close(self) -> list[Message]:
        if not self._pieces:
            return []
        self._emit("END")
        return [Message(id=self._id, role=self._role, content=self.text)]

    def _emit(self, phase: str, **fields: str) -> None:
        kind = f"{EVENT_FAMILIES[self._role]}_{phase}"
        self._show({"type": kind, "messageId": self._id, **fields})


class TaskText:
    """Turns a task's text into messages: its reasoning, its progress updates, and its reply.

    The reply consists of the task's artifacts and its final status message.
    """

    def __init__(self, run_id: str, show: EmitEvent, earlier_artifacts: dict[str, str]):
        self._show = show
        self._earlier = earlier_artifacts
        self._artifacts = {id: [text] for id, text in earlier_artifacts.items()}
        self._progress, self._reply = _StreamedMessage(show), _StreamedMessage(show)
        self._reasoning = _StreamedMessage(show, "reasoning")
        self._thoughts: set[str] = set()
        self._withdrawn: list[Message] = []
        self._last_progress: wire.Message | None = None
        self._last_artifact: str | None = None
        self._in_order = True
        self._quota = Quota(LIMITS.output_bytes, "bytes of output")
        self._remarks = Quota(LIMITS.messages, "messages")
        self.drawings = Drawings(run_id, self._quota)
        self.files = TaskFiles()

    @property
    def artifacts(self) -> dict[str, str]:
        return {id: "".join(pieces) for id, pieces in self._artifacts.items()}

    def progress(self, message: wire.Message) -> None:
        last, self._last_progress = self._last_progress, message
        if message != last:
            self._quota.spend_bytes(message.text)
            self.drawings.add(f"message {message.message_id}", message.parts)
            self.files.add(f"message {message.message_id}", message.parts)
            self.note_reasoning(message.parts)
            continues = last and last.message_id == message.message_id
            self._progress.add(message.text, after="" if continues else "\n")

    def note_reasoning(self, parts: list[wire.Part]) -> None:
        """An artifact may repeat what a progress message held."""
        for thought in (part.as_text for part in parts if part.is_reasoning):
            if thought not in self._thoughts:
                self._quota.spend_bytes(thought)
                self._thoughts.add(thought)
                self._reasoning.add(thought, after="\n")

    def artifact(self, artifact: wire.Artifact, *, append: bool) -> None:
        if (artifact.metadata or {}).get(wire.COPY_OF) == "reply":
            return
        id, text = artifact.artifact_id, artifact.text
        self.files.add(f"artifact {id}", artifact.parts, append=append)
        self.drawings.add(f"artifact {id}", artifact.parts, append=append)
        self.note_reasoning(artifact.parts)
        is_new = id not in self._artifacts
        pieces = self._artifacts.setdefault(id, [])
        if is_new and text and text == self._progress.text and not self._reply.text:
            # Google ADK sends its answer as progress first, and readers should see it once.
            self._reply, self._progress = self._progress, self._reply
            self._last_artifact = id
            pieces.append(text)
            return
        if not (append or text) and id == self._last_artifact and self._shows_only(pieces):
            # An artifact that the agent empties was an interim remark, so the reply starts again.
            self._remarks.spend()
            self._withdrawn += self._reply.close()
            self._reply, self._last_artifact = _StreamedMessage(self._show), None
            pieces.clear()
        if not append:
            if text.startswith(before := "".join(pieces)):
                text = text[len(before) :]
            else:
                pieces.clear()
                self._in_order &= id in self._earlier and self._last_artifact is None
        self._quota.spend_bytes(id + text if is_new else text)
        if text:
            continues = id == self._last_artifact
            # Streamed text cannot be changed, so after an out-of-order update the rest waits for
            # the end.
            self._in_order &= continues or not pieces
            pieces.append(text)
            self._last_artifact = id
            if self._in_order:
                self._reply.add(text, after="" if continues else _SEPARATOR)

    def show_drawings(self, questions: list[Question]) -> None:
        asked = [id for question in questions for id in a2ui.surface_ids(question.envelopes)]
        for event in self.drawings.events(asked):
            self._show(event)

    def _shows_only(self, pieces: list[str]) -> bool:
        """Whether the reply streamed so far is exactly this artifact."""
        return self._in_order and self._reply.text == "".join(pieces)

    def close(self, final_text: str, *, whole_task: bool) -> list[Message]:
        """Ends and returns the messages.

        The reply of a finished task is its result, so it includes artifacts from before a pause.
        """
        self._quota.spend_bytes(final_text)
        made = [t for id, t in self.artifacts.items() if whole_task or t != self._earlier.get(id)]
        reply = _SEPARATOR.join(filter(None, made if final_text in made else [*made, final_text]))
        if whole_task and not reply and (drawn := self.drawings.envelopes):
            reply = compact(drawn)  # for callers that read only the run's output
        messages = self._reasoning.close() + self._progress.close() + self._withdrawn
        if not reply.startswith(self._reply.text):
            messages += self._reply.close()
            self._reply = _StreamedMessage(self._show)
        self._reply.add(reply[len(self._reply.text) :])
        said = self._reply.close()
        if files := self.files.parts:
            words = [{"type": "text", "text": each.text} for each in said]
            id = said[0].id if said else new_id()
            said = [Message(id=id, role="assistant", content=[*words, *files])]
        return messages + said


class _Governance(wire.WireModel):
    state: str | None = None
    usage: Json = None
    continuation: str | None = None
    awaiting: Literal["tool_calls"] | None = None


def digest_of(status: wire.Status) -> str:
    return digest([status.state, status.message and status.message.model_dump(), status.timestamp])


def build_segment(status: wire.Status, text: TaskText, state: Json) -> tuple[Segment, Pause | None]:
    """Returns the segment, and the pause to store if there is one. Raises AgentFault on failure."""
    message = status.message or wire.Message()
    given = (message.metadata or {}).get(GOVERNANCE) or {}
    governance = wire.read(_Governance, given, f"its {GOVERNANCE}")
    used = _usage(governance.usage)
    if status.state in errors.FAILED_STATES:
        code, cause = errors.FAILED_STATES[status.state]
        raise AgentFault(code, f"{cause} It said: {message.text}" if message.text else cause, used)
    kept = Quota(LIMITS.state_bytes, "bytes of state and continuation")
    kept.spend_bytes((governance.state or "") + (governance.continuation or ""))
    try:
        state = state if governance.state is None else parse(governance.state)
    except ValueError as error:
        raise errors.malformed(f"its state is not usable JSON ({error})") from None
    text.drawings.add(f"message {message.message_id}", message.parts)
    text.files.add(f"message {message.message_id}", message.parts)
    if status.state == "COMPLETED":
        text.note_reasoning(message.parts)
        messages = text.close(message.text, whole_task=True)
        text.show_drawings([])
        return Segment(messages, state, usage=used), None
    segment = Segment(
        text.close(message.text, whole_task=False),
        state,
        questions=[] if governance.awaiting else [_question(message, used)],
        usage=used,
        awaits_own_calls=bool(governance.awaiting),
    )
    text.show_drawings(segment.questions)
    return segment, Pause(
        status_digest=digest_of(status),
        continuation=governance.continuation,
        artifacts=text.artifacts,
    )


def _question(message: wire.Message, used: list[Usage]) -> Question:
    calls = "\n".join(p.as_text for p in message.parts if p.is_reasoning and p.data)
    prompt = (
        "\n".join(filter(None, [message.text, calls])) or "The agent needs your answer to go on."
    )
    own = [envelope for part in message.parts if part.is_a2ui for envelope in part.envelopes]
    try:
        # Envelopes without a button are no question, so they are not validated.
        drawn = a2ui.normalise(own) if '"action":' in compact(own) else []
        if pressable := a2ui.ids_with_buttons(drawn):
            return Question(prompt=prompt, envelopes=drawn, needs_surface_id=len(pressable) > 1)
        envelopes = a2ui.text_input(new_id(), prompt)
    except ValueError as error:
        cause = f"The agent's question cannot be shown: {error}"
        raise AgentFault("agent_error", cause, used) from None
    return Question(prompt=prompt, envelopes=envelopes, reply_to={"askedInText": True})


def _usage(entries: Json) -> list[Usage]:
    """Reads token usage. Protobuf turns every number into a float, so counts are converted back."""
    whole = [
        {name: int(value) if isinstance(value, float) else value for name, value in entry.items()}
        for entry in (entries if isinstance(entries, list) else [entries])
        if isinstance(entry, dict)
    ]
    return parse_usage(whole)
