"""Presents runs as A2A tasks, singly and in pages."""

from datetime import UTC, datetime

from a2a.types import (
    ListTasksRequest,
    ListTasksResponse,
    Message,
    Part,
    Role,
    Task,
    TaskState,
    TaskStatus,
)
from a2a.utils.errors import InvalidParamsError
from google.protobuf.json_format import ParseDict
from sqlalchemy import Select, func, select, tuple_

from orchestrator.api.a2a import messages, outputs
from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import JsonObject, digest
from orchestrator.domain.runs import RunStatus
from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.runs import transcript
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces import a2ui, views
from orchestrator.engine.surfaces.tables import Kind, Surface, SurfaceStatus
from orchestrator.engine.surfaces.views import SurfaceView
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.paging import (
    time_and_position_of,
    time_cursor_at,
)

STATES = {
    RunStatus.QUEUED: TaskState.TASK_STATE_SUBMITTED,
    RunStatus.RUNNING: TaskState.TASK_STATE_WORKING,
    RunStatus.PAUSED: TaskState.TASK_STATE_WORKING,
    RunStatus.AWAITING_INPUT: TaskState.TASK_STATE_INPUT_REQUIRED,
    RunStatus.COMPLETED: TaskState.TASK_STATE_COMPLETED,
    RunStatus.FAILED: TaskState.TASK_STATE_FAILED,
    RunStatus.CANCELLED: TaskState.TASK_STATE_CANCELED,
}
ENDED = {state for status, state in STATES.items() if status.has_ended}
ENDED_OR_WAITING = ENDED | {TaskState.TASK_STATE_INPUT_REQUIRED}
STATUS_TIME = func.coalesce(Run.finished_at, Run.resting_since, Run.created_at)

_ROLES = {"user": Role.ROLE_USER, "assistant": Role.ROLE_AGENT}


def history_length(length: int, is_set: bool) -> int | None:
    if length < 0:
        raise InvalidParamsError("`historyLength` cannot be negative.")
    return length if is_set else None


async def task_of(tx: Tx, store: Artifacts, run: Run, history: int | None) -> Task:
    task = Task(id=run.id, context_id=run.session_id, status=await status_of(tx, run))
    if run.output:
        task.artifacts.extend([*outputs.data(run), outputs.reply(run.output)])
    task.artifacts.extend(await outputs.files(tx, store, run))
    if history != 0:
        conversation = [m for m in await transcript.of_run(tx, run) if m.role in _ROLES and m.text]
        for message in conversation[-(history or len(conversation)) :]:
            if surface := await _answered_by(tx, run, message.metadata or {}):
                message = messages.as_sent(surface, message)
            parts = [Part(text=message.text)]
            task.history.append(_message(run, message.id, _ROLES[message.role], parts))
    return task


async def _answered_by(tx: Tx, run: Run, metadata: JsonObject) -> Surface | None:
    if not isinstance(id := metadata.get("surfaceId"), str) or "\0" in id:
        return None
    return await tx.scalar(select(Surface).filter_by(run_id=run.id, id=id, kind=Kind.AGENT))


async def status_of(tx: Tx, run: Run) -> TaskStatus:
    status = TaskStatus(state=STATES[run.status])
    status.timestamp.FromDatetime(run.finished_at or run.resting_since or run.created_at)
    if run.error:
        parts = [Part(text=run.error.message)]
        status.message.CopyFrom(_message(run, f"{run.id}-error", Role.ROLE_AGENT, parts))
        status.message.metadata.update({"code": run.error.code})
    elif run.status is RunStatus.AWAITING_INPUT:
        pending = select(Surface).filter_by(root_run_id=run.id, status=SurfaceStatus.PENDING)
        if questions := await views.views(
            tx, list(await tx.scalars(pending.order_by(Surface.seq)))
        ):
            status.message.CopyFrom(_questions(run, questions))
        else:  # The surface was answered after the run was read.
            status.state = TaskState.TASK_STATE_WORKING
    return status


def _questions(run: Run, questions: list[SurfaceView]) -> Message:
    parts = [part for surface in questions for part in _parts(surface)]
    id = digest([surface.dump() for surface in questions])
    message = _message(run, id, Role.ROLE_AGENT, parts)
    message.extensions.append(a2ui.A2A_EXTENSION)
    return message


def _parts(surface: SurfaceView) -> list[Part]:
    about = {"surfaceId": surface.id, "kind": surface.kind.value, "chain": surface.chain}
    marked = {"mimeType": a2ui.MEDIA_TYPE, "surfaceId": surface.id}
    return [
        ParseDict({"text": surface.message, "metadata": about}, Part()),
        *(
            ParseDict({"data": envelope, "mediaType": a2ui.MEDIA_TYPE, "metadata": marked}, Part())
            for envelope in surface.envelopes
        ),
    ]


def _message(run: Run, id: str, role: Role, parts: list[Part]) -> Message:
    return Message(message_id=id, task_id=run.id, context_id=run.session_id, role=role, parts=parts)


DEFAULT_PAGE, MAX_PAGE = 50, 100


async def list_tasks(
    tx: Tx, store: Artifacts, query: Select[Run], params: ListTasksRequest
) -> ListTasksResponse:
    """Implements ListTasks, which A2A orders by the time of the latest status."""
    size = params.page_size if params.HasField("page_size") else DEFAULT_PAGE
    if not 1 <= size <= MAX_PAGE:
        raise InvalidParamsError(f"`pageSize` goes from 1 to {MAX_PAGE}.")
    history = history_length(params.history_length, True)
    if params.context_id:
        query = query.where(Run.session_id == params.context_id)
    if params.status:
        query = query.where(Run.status.in_([s for s in STATES if STATES[s] == params.status]))
    if params.HasField("status_timestamp_after"):
        query = query.where(params.status_timestamp_after.ToDatetime(UTC) <= STATUS_TIME)
    ids = query.with_only_columns(Run.id).subquery()
    total = await tx.scalar(select(func.count()).select_from(ids))
    if params.page_token:
        time, seq = _position(params.page_token)
        query = query.where(tuple_(STATUS_TIME, Run.seq) < (time, seq))
    ordered = query.add_columns(STATUS_TIME).order_by(STATUS_TIME.desc(), Run.seq.desc())
    rows = (await tx.execute(ordered.limit(size + 1))).all()
    listed = [await task_of(tx, store, run, history) for run, _ in rows[:size]]
    response = ListTasksResponse(tasks=listed, page_size=size, total_size=total)
    if len(rows) > size:
        last, time = rows[size - 1]
        response.next_page_token = time_cursor_at(time, last.seq)
    return response


def _position(token: str) -> tuple[datetime, int]:
    try:
        return time_and_position_of(token)
    except Invalid:
        raise InvalidParamsError("That `pageToken` is not valid. Pass `nextPageToken`.") from None
