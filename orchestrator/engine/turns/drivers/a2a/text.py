"""A task's words, as messages that readers see growing."""

from orchestrator.domain.messages import Message
from orchestrator.domain.segments import Show
from orchestrator.engine.turns.drivers.a2a import wire
from orchestrator.engine.turns.drivers.a2a.transport import LIMITS
from orchestrator.engine.turns.drivers.agui.limits import Allowance
from orchestrator.infra.db.tables import new_id

_BETWEEN = "\n\n"


class _Growing:
    """An assistant message that is streamed to readers as it grows."""

    def __init__(self, show: Show):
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
            self._show({"type": "TEXT_MESSAGE_START", "messageId": self._id, "role": "assistant"})
        self._pieces.append(delta := after + text if self._pieces else text)
        self._show({"type": "TEXT_MESSAGE_CONTENT", "messageId": self._id, "delta": delta})

    def close(self) -> list[Message]:
        if not self._pieces:
            return []
        self._show({"type": "TEXT_MESSAGE_END", "messageId": self._id})
        return [Message(id=self._id, role="assistant", content=self.text)]


class TaskText:
    """Turns a task's text into two messages: its progress updates, and its reply.

    The reply consists of the task's artifacts and its final status message.
    """

    def __init__(self, show: Show, earlier_artifacts: dict[str, str]):
        self._show = show
        self._earlier = earlier_artifacts
        self._artifacts = {id: [text] for id, text in earlier_artifacts.items()}
        self._progress, self._reply = _Growing(show), _Growing(show)
        self._withdrawn: list[Message] = []
        self._last_progress: wire.Message | None = None
        self._last_artifact: str | None = None
        self._in_order = True
        self._allowance = Allowance(LIMITS.output_bytes, "bytes of output")
        self._remarks = Allowance(LIMITS.messages, "messages")

    @property
    def artifacts(self) -> dict[str, str]:
        return {id: "".join(pieces) for id, pieces in self._artifacts.items()}

    def progress(self, message: wire.Message) -> None:
        last, self._last_progress = self._last_progress, message
        if message != last:
            self._allowance.spend_on(message.text)
            goes_on = last and last.message_id == message.message_id
            self._progress.add(message.text, after="" if goes_on else "\n")

    def artifact(self, artifact: wire.Artifact, *, append: bool) -> None:
        id, text = artifact.artifact_id, artifact.text
        is_new = id not in self._artifacts
        pieces = self._artifacts.setdefault(id, [])
        if not (append or text) and id == self._last_artifact and self._shows_only(pieces):
            # An artifact that the agent empties was an interim remark, so the reply starts again.
            self._remarks.spend()
            self._withdrawn += self._reply.close()
            self._reply, self._last_artifact = _Growing(self._show), None
            pieces.clear()
        if not append:
            if text.startswith(before := "".join(pieces)):
                text = text[len(before) :]
            else:
                pieces.clear()
                self._in_order &= id in self._earlier and self._last_artifact is None
        self._allowance.spend_on(id + text if is_new else text)
        if text:
            goes_on = id == self._last_artifact
            # Streamed text cannot be changed, so after an out-of-order update the rest waits for
            # the end.
            self._in_order &= goes_on or not pieces
            pieces.append(text)
            self._last_artifact = id
            if self._in_order:
                self._reply.add(text, after="" if goes_on else _BETWEEN)

    def _shows_only(self, pieces: list[str]) -> bool:
        """Whether the reply streamed so far is exactly this artifact."""
        return self._in_order and self._reply.text == "".join(pieces)

    def close(self, last_words: str, *, whole_task: bool) -> list[Message]:
        """Ends and returns the messages.

        The reply of a finished task is its result, so it includes artifacts from before a pause.
        """
        self._allowance.spend_on(last_words)
        made = [t for id, t in self.artifacts.items() if whole_task or t != self._earlier.get(id)]
        reply = _BETWEEN.join(filter(None, made if last_words in made else [*made, last_words]))
        messages = self._progress.close() + self._withdrawn
        if not reply.startswith(self._reply.text):
            messages += self._reply.close()
            self._reply = _Growing(self._show)
        self._reply.add(reply[len(self._reply.text) :])
        return messages + self._reply.close()
