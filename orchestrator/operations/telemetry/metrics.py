"""Prometheus metrics. Every label has a fixed set of values, so no names appear in them."""

from collections.abc import Iterable

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from sqlalchemy import func, select

from orchestrator.domain.calls import CallError
from orchestrator.domain.clock import seconds_until
from orchestrator.domain.runs import RunStatus
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces.tables import Kind, Surface, SurfaceStatus
from orchestrator.infra.db.database import Database, Tx, is_outage
from orchestrator.infra.outbox.tables import OutboxRow

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800, 7200, 86_400)
_PROCESS = CollectorRegistry()
ProcessCollector(registry=_PROCESS)
disable_created_metrics()  # type: ignore[no-untyped-call]


def _counter(name: str, meaning: str, label: str, values: Iterable[str]) -> Counter:
    counter = Counter(f"orchestrator_{name}", meaning, [label], registry=_PROCESS)
    for value in values:
        # Start each series at zero, or `increase` would miss its first increment.
        counter.labels(value)
    return counter


def _seconds(name: str, meaning: str, *labels: str) -> Histogram:
    name = f"orchestrator_{name}_seconds"
    return Histogram(name, meaning, labels, registry=_PROCESS, buckets=_SECONDS)


DECISIONS = _counter("decisions", "Decisions on calls", "verdict", ("allow", "ask", "deny"))
TOOL_ERRORS = _counter("tool_errors", "Calls that failed", "code", CallError)
SURFACES = _counter("surfaces_opened", "Questions put to people", "kind", Kind)
TOKENS = _counter("tokens", "Tokens that agents reported", "type", ("input", "output"))
RUNS = _seconds("run_duration", "Runs, waits included", "status")
SEGMENTS = _seconds("segment_duration", "Requests to agents", "status")
TOOLS = _seconds("tool_duration", "What tools took, without waits for people", "status")
WAITS = _seconds("wait_duration", "Waits for people", "kind", "status")
QUEUE_DELAY = _seconds("queue_delay", "From a step being due until a worker has it", "activity")
HTTP = _seconds("http_request_duration", "Until the answer begins", "method", "route", "status")


async def exposition(database: Database) -> bytes:
    """Renders the metrics. If PostgreSQL is down, only the gauges read from it are missing."""
    stored = CollectorRegistry()
    up = Gauge("orchestrator_database_up", "Whether PostgreSQL answers", registry=stored)
    try:
        async with database.reading() as tx:
            await _read_gauges(tx, stored)
        up.set(1)
    except Exception as error:
        if not is_outage(error):
            raise
    return generate_latest(_PROCESS) + generate_latest(stored)


async def _read_gauges(tx: Tx, registry: CollectorRegistry) -> None:
    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"orchestrator_{name}", meaning, labels, registry=registry)

    # The queries go through the index of live runs, so their cost does not grow with history.
    is_live = Run.finished_at.is_(None)
    waiting = await tx.execute(
        select(Surface.kind, func.count(), func.min(Surface.created_at))
        .join(Run, Run.id == Surface.run_id)
        .where(is_live, Surface.status == SurfaceStatus.PENDING)
        .group_by(Surface.kind)
    )
    live = await tx.execute(select(Run.status, func.count()).where(is_live).group_by(Run.status))
    backlog = await tx.scalar(select(func.count()).select_from(OutboxRow))

    pending = gauge("surfaces_pending", "Questions that wait for people", "kind")
    oldest = gauge("surfaces_oldest_age_seconds", "The longest of those waits", "kind")
    by_kind = {kind: (count, -seconds_until(since)) for kind, count, since in waiting}
    for kind in Kind:
        count, age = by_kind.get(kind, (0, 0))
        pending.labels(kind).set(count)
        oldest.labels(kind).set(age)
    runs = gauge("runs_live", "Runs that have not ended", "status")
    by_status = {status: count for status, count in live}  # noqa: C416
    for status in RunStatus:
        if not status.has_ended:
            runs.labels(status).set(by_status.get(status, 0))
    gauge("outbox_backlog", "Messages that Temporal has yet to take").set(backlog or 0)
