"""ListTasks, which A2A orders by the time of the last status."""

from datetime import UTC, datetime, timedelta

from a2a.types import ListTasksRequest, ListTasksResponse
from a2a.utils.errors import InvalidParamsError
from sqlalchemy import Select, func, select, tuple_

from orchestrator.api.a2a import tasks
from orchestrator.api.a2a.tasks import STATES, STATUS_TIME
from orchestrator.domain.errors import Invalid
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.paging import cursor_at, position_of

DEFAULT_PAGE, MAX_PAGE = 50, 100

_EPOCH = datetime.fromtimestamp(0, UTC)
_TICK = timedelta(microseconds=1)


async def page(tx: Tx, query: Select[Run], wanted: ListTasksRequest) -> ListTasksResponse:
    """Implements ListTasks, which A2A orders by the time of the latest status."""
    size = wanted.page_size if wanted.HasField("page_size") else DEFAULT_PAGE
    if not 1 <= size <= MAX_PAGE:
        raise InvalidParamsError(f"`pageSize` goes from 1 to {MAX_PAGE}.")
    history = tasks.history_length(wanted.history_length, True)
    if wanted.context_id:
        query = query.where(Run.session_id == wanted.context_id)
    if wanted.status:
        query = query.where(Run.status.in_([s for s in STATES if STATES[s] == wanted.status]))
    if wanted.HasField("status_timestamp_after"):
        query = query.where(wanted.status_timestamp_after.ToDatetime(UTC) <= STATUS_TIME)
    ids = query.with_only_columns(Run.id).subquery()
    total = await tx.scalar(select(func.count()).select_from(ids))
    if wanted.page_token:
        time, seq = _position(wanted.page_token)
        query = query.where(tuple_(STATUS_TIME, Run.seq) < (time, seq))
    ordered = query.add_columns(STATUS_TIME).order_by(STATUS_TIME.desc(), Run.seq.desc())
    rows = (await tx.execute(ordered.limit(size + 1))).all()
    listed = [await tasks.task_of(tx, run, history) for run, _ in rows[:size]]
    response = ListTasksResponse(tasks=listed, page_size=size, total_size=total)
    if len(rows) > size:
        last, time = rows[size - 1]
        response.next_page_token = f"{cursor_at((time - _EPOCH) // _TICK)}.{cursor_at(last.seq)}"
    return response


def _position(token: str) -> tuple[datetime, int]:
    ticks, _, seq = token.partition(".")
    try:
        return _EPOCH + position_of(ticks) * _TICK, position_of(seq)
    except (Invalid, OverflowError):
        raise InvalidParamsError("That `pageToken` is not ours. Pass `nextPageToken`.") from None
