"""The state of an A2A task, from one message until it ends or pauses.

Its only artifact is the agent's latest message. The artifact is emptied before the next message
starts, so text streams live and a finished task holds only the reply.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field

from a2a.server.events import Event
from a2a.types import (
    Artifact,
    Message,
    Part,
    Task,
    TaskArtifactUpdateEvent,
    TaskState,
    TaskStatus,
    TaskStatusUpdateEvent,
)

from agentic_sdk.conversation import Conversation


def _status(state: TaskState, message: Message | None = None) -> TaskStatus:
    status = TaskStatus(state=state, message=message)
    status.timestamp.GetCurrentTime()
    return status


def _reply(text: str) -> Artifact:
    return Artifact(artifact_id="reply", parts=[Part(text=text)])


@dataclass
class LiveTask:
    id: str
    context_id: str
    conversation: Conversation
    history: Sequence[Message] = ()
    remembered: bool = False
    """Whether the next task in this context continues this conversation."""
    resumed: bool = False
    status: TaskStatus = field(default_factory=lambda: _status(TaskState.TASK_STATE_WORKING))
    working: asyncio.Task[None] | None = None
    size: int = 0
    """The approximate size in bytes, set when the task ends or pauses."""
    _pieces: list[str] = field(default_factory=list)
    _message_id: str | None = None
    _followers: set[asyncio.Queue[Event]] = field(default_factory=set)

    @property
    def is_working(self) -> bool:
        return self.status.state == TaskState.TASK_STATE_WORKING

    @property
    def has_ended(self) -> bool:
        return not self.is_working and self.status.state != TaskState.TASK_STATE_INPUT_REQUIRED

    def snapshot(self, history_length: int | None = None) -> Task:
        skipped = 0 if history_length is None else max(len(self.history) - history_length, 0)
        # After a pause, an empty artifact tells the caller that the earlier text is not the reply.
        has_artifact = self._pieces or self.resumed
        return Task(
            id=self.id,
            context_id=self.context_id,
            status=self.status,
            artifacts=[_reply("".join(self._pieces))] if has_artifact else [],
            history=self.history[skipped:],
        )

    async def follow(self) -> AsyncIterator[Event]:
        """Yields the task's current state, and then its updates until it ends or pauses."""
        updates: asyncio.Queue[Event] = asyncio.Queue()
        self._followers.add(updates)
        try:
            more = self.is_working
            yield self.snapshot()
            while more:
                yield (update := await updates.get())
                more = not isinstance(update, TaskStatusUpdateEvent)
        finally:
            self._followers.remove(updates)

    def text(self, message_id: str, delta: str) -> None:
        if not self.is_working:
            return
        if message_id != self._message_id:
            self._message_id = message_id
            self.clear_artifact()
        self._publish_artifact(delta, append=bool(self._pieces))
        self._pieces.append(delta)

    def end(self, message_id: str) -> None:
        """Does nothing, because the artifact stays until the next message starts."""

    def clear_artifact(self) -> None:
        if self._pieces:
            self._pieces.clear()
            self._publish_artifact("", append=False)

    def set_status(self, state: TaskState, message: Message | None = None) -> None:
        if self.has_ended:
            return
        self.status = _status(state, message)
        self.size = self.snapshot().ByteSize() + len(repr(self.conversation))
        self._publish(
            TaskStatusUpdateEvent(task_id=self.id, context_id=self.context_id, status=self.status)
        )

    def _publish_artifact(self, text: str, *, append: bool) -> None:
        self._publish(
            TaskArtifactUpdateEvent(
                task_id=self.id, context_id=self.context_id, artifact=_reply(text), append=append
            )
        )

    def _publish(self, update: Event) -> None:
        for follower in self._followers:
            follower.put_nowait(update)
