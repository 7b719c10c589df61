"""Streams a run's events as A2A task updates."""

from collections.abc import AsyncIterator, Collection

from a2a.types import Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent
from sqlalchemy.orm import undefer

from orchestrator.api.a2a import outputs, tasks
from orchestrator.api.services import Services
from orchestrator.domain.json import JsonObject
from orchestrator.engine.runs.tables import Run


class _ReplyStream:
    """Streams the agent's latest message as the artifact. Each message replaces the previous."""

    def __init__(self, run: Run):
        self._run = run
        self._message_id: str | None = None
        self._deltas: list[str] = []

    def after(self, event: JsonObject) -> TaskArtifactUpdateEvent | None:
        if "subagentRunId" in event:
            return None
        if event["type"] == "MESSAGES_SNAPSHOT" and self._deltas:  # An attempt has failed.
            self._message_id, self._deltas = None, []
            return self._update("")
        if event["type"] != "TEXT_MESSAGE_CONTENT":
            return None
        if event["messageId"] != self._message_id:
            self._message_id, self._deltas = event["messageId"], []
        self._deltas.append(event["delta"])
        return self._update(event["delta"], append=len(self._deltas) > 1)

    def close(self, output: str) -> TaskArtifactUpdateEvent | None:
        if "".join(self._deltas) != output:
            return self._update(output, last=True)
        return self._update("", append=True, last=True) if output else None

    def _update(
        self, text: str, append: bool = False, last: bool = False
    ) -> TaskArtifactUpdateEvent:
        return TaskArtifactUpdateEvent(
            task_id=self._run.id,
            context_id=self._run.session_id,
            artifact=outputs.reply(text),
            append=append,
            last_chunk=last,
        )


async def follow(
    services: Services, run: Run, task: Task, until: Collection[int]
) -> AsyncIterator[TaskArtifactUpdateEvent | TaskStatusUpdateEvent]:
    """Yields the updates that follow `task`, until it reaches a state in `until`."""
    reply, had_ended = _ReplyStream(run), run.finished_at is not None
    after = run.last_event if run.turn.draft_after is None else run.turn.draft_after
    status, is_status_due = task.status, True
    shown = {artifact.artifact_id for artifact in task.artifacts}
    with services.streams.follow(run.id, after) as cursor:
        while not services.notifications.closing:
            batch = await cursor.next()
            for _, event in batch:
                if chunk := reply.after(event):
                    yield chunk
            only_text = batch and all(event["type"].endswith("_CONTENT") for _, event in batch)
            if only_text and cursor.status is run.status and not is_status_due:
                continue
            async with services.database.reading() as tx:
                run = await tx.get_one(Run, run.id, options=[undefer(Run.output)])
                latest = await tasks.status_of(tx, run)
                is_at_rest = latest.state in tasks.ENDED_OR_WAITING
                files = await outputs.files(tx, services.artifacts, run) if is_at_rest else []
            # A status must follow the events that led to it.
            if is_status_due := cursor.after < run.last_event:
                continue
            if run.finished_at and not had_ended and (chunk := reply.close(run.output or "")):
                yield chunk
            for artifact in (*outputs.data(run), *files):
                if artifact.artifact_id not in shown:
                    shown.add(artifact.artifact_id)
                    yield TaskArtifactUpdateEvent(
                        task_id=run.id,
                        context_id=run.session_id,
                        artifact=artifact,
                        last_chunk=True,
                    )
            if latest != status or latest.state in until:
                status = latest
                yield TaskStatusUpdateEvent(
                    task_id=run.id, context_id=run.session_id, status=status
                )
            if status.state in until:
                return
