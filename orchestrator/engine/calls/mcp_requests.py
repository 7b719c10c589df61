"""Tracks the HTTP requests of a call through `/mcp`, to cancel them and detect lost clients."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from sqlalchemy import ARRAY, Text, any_, bindparam, delete, select, update

from orchestrator.domain.clock import now
from orchestrator.engine.calls.tables import McpRequest, RequestState
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.prepared import Query
from orchestrator.infra.db.tables import new_id

RENEW_SECONDS = 5
_EXPECTED_WITHIN = {
    RequestState.WAITING: timedelta(seconds=30),
    # The client was told `approval_pending`, and is expected to ask again.
    RequestState.ANSWERED: timedelta(minutes=5),
}
_KEPT = timedelta(minutes=1)
_OF_RUNS = Query(
    select(McpRequest.run_id, McpRequest.state, McpRequest.seen_at).where(
        McpRequest.run_id == any_(bindparam("run_ids", type_=ARRAY(Text)))
    )
)
REPORT = (
    update(McpRequest)
    .where(McpRequest.id == bindparam("request"), McpRequest.state != RequestState.CANCELLED)
    .values(state=bindparam("new_state"), seen_at=bindparam("now"))
    .returning(McpRequest.id)
)
"""Updates a request's state, unless it was cancelled."""
_REPORT = Query(REPORT)


def add(tx: Tx, run_id: str, cancel_key: str) -> str:
    id, state = new_id(), RequestState.WAITING
    tx.add(McpRequest(id=id, run_id=run_id, cancel_key=cancel_key, state=state, seen_at=now()))
    return id


async def forget_old(tx: Tx, run_id: str) -> None:
    """Deletes old requests, because a client may keep repeating a call for days."""
    old = delete(McpRequest).filter_by(run_id=run_id)
    await tx.execute(old.where(McpRequest.seen_at < now() - _KEPT))


async def report(database: Database, id: str, state: RequestState) -> None:
    await database.fetch(_REPORT, request=id, new_state=state, now=now())


async def find_by_cancel_key(tx: Tx, cancel_key: str) -> list[McpRequest]:
    """Finds the requests that a cancellation refers to.

    A client without a session may reuse an id. The id then means the waiting requests, or else the
    latest one.
    """
    query = select(McpRequest).filter_by(cancel_key=cancel_key)
    is_waiting = McpRequest.state == RequestState.WAITING
    latest = query.order_by(McpRequest.seen_at.desc()).limit(1)
    live = query.where(is_waiting, McpRequest.seen_at > now() - _KEPT)
    return list(await tx.scalars(live.with_for_update())) or list(
        await tx.scalars(latest.with_for_update())
    )


async def is_latest(tx: Tx, request: McpRequest) -> bool:
    later = select(McpRequest.id).filter_by(run_id=request.run_id)
    return not await tx.scalar(later.where(McpRequest.seen_at > request.seen_at).limit(1))


async def clients_gone(tx: Tx, run_ids: Collection[str]) -> dict[str, datetime]:
    """Maps each run whose MCP client has gone to the time when that client was last seen."""
    if not run_ids:
        return {}
    of_run: defaultdict[str, list[McpRequest]] = defaultdict(list)
    for run_id, state, seen_at in await tx.rows(_OF_RUNS, run_ids=list(run_ids)):
        of_run[run_id].append(McpRequest(state=state, seen_at=seen_at))
    return {id: since for id, made in of_run.items() if (since := gone_since(made, now()))}


def gone_since(made: Sequence[McpRequest], at: datetime) -> datetime | None:
    latest = max(made, key=lambda request: request.seen_at)
    for request in (latest, *(each for each in made if each.state is RequestState.WAITING)):
        patience = _EXPECTED_WITHIN.get(request.state)
        if patience and at < request.seen_at + patience:
            return None
    return latest.seen_at
