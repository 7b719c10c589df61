"""Watches the rows that transactions write, and reports them after the commit.

This way nothing that was rolled back is reported, and no code that ends a run or a call can forget
to report it.
"""

import logging
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import cast

from sqlalchemy import event, inspect
from sqlalchemy.ext.asyncio import async_session
from sqlalchemy.orm import Session

from orchestrator.engine.calls.tables import Call
from orchestrator.engine.runs.tables import Run, SegmentAttempt
from orchestrator.engine.surfaces.tables import Kind, Surface
from orchestrator.infra import tracing
from orchestrator.infra.audit.tables import AuditEvent
from orchestrator.infra.audit.trail import EventType
from orchestrator.infra.db import optimistic
from orchestrator.infra.db.batched_writes import Write
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.tables import Table
from orchestrator.operations.telemetry import metrics, otlp, spans
from orchestrator.operations.telemetry.spans import Span

logger = logging.getLogger("orchestrator.events")

_END_COLUMNS = ("finished_at", "settled_at")


@contextmanager
def observing() -> Iterator[None]:
    observer = _Observer(otlp.Exporter() if otlp.is_configured() else None)
    event.listen(Session, "before_flush", observer.before_flush)
    optimistic.OBSERVERS.append(observer.before_step_commits)
    try:
        yield
    finally:
        optimistic.OBSERVERS.remove(observer.before_step_commits)
        event.remove(Session, "before_flush", observer.before_flush)
        if observer.exporter:
            observer.exporter.close()


class _Observer:
    def __init__(self, exporter: otlp.Exporter | None):
        self.exporter = exporter

    def before_flush(self, session: Session, *_: object) -> None:
        new = session.new
        fresh = {row.id: row for row in new if isinstance(row, Run)}

        def run(id: str) -> Run:
            """The run is already loaded, because any code that changes its rows has locked it."""
            return fresh.get(id) or session.get_one(Run, id)

        tx = cast(Tx, async_session(session))
        for row in (*new, *session.dirty):
            self._observe(tx, row, row in new, _end_columns_set(row, row in new), run)

    def before_step_commits(self, tx: optimistic.OptimisticTx, writes: Sequence[Write]) -> None:
        def run(id: str) -> Run:
            if (held := tx.held(Run, id=id)) is None:
                raise optimistic.NeedsLocks
            return held

        for write in writes:
            ends = [name for name in _END_COLUMNS if write.values.get(name)]
            self._observe(tx, write.row, write.key is None, ends, run)

    def _observe(
        self, tx: Tx, row: Table, is_new: bool, just_set: Container[str], run: Callable[[str], Run]
    ) -> None:
        match row:
            case Run() if "finished_at" in just_set:
                parent = run(row.parent_run_id) if row.parent_run_id else None
                report = partial(self._run_ended, row, parent)
            case SegmentAttempt():
                report = partial(self._segment_ended, run(row.run_id), row)
            case Call() if "settled_at" in just_set:
                report = partial(self._call_settled, run(row.run_id), row)
            case Surface() if "settled_at" in just_set:
                report = partial(self._wait_ended, run(row.run_id), row)
            case Surface() if is_new:
                report = partial(_wait_began, run(row.run_id), row)
            case AuditEvent(type=EventType.TOOL_DECISION):
                report = partial(metrics.DECISIONS.labels(row.data["verdict"]).inc)
            case _:
                return
        tx.after_commit.append(partial(_report_safely, report))

    def _run_ended(self, run: Run, parent: Run | None) -> None:
        span = spans.of_run(run, parent)
        metrics.RUNS.labels(span.status).observe(span.seconds)
        self._ended("run.ended", run, span, logging.INFO)

    def _segment_ended(self, run: Run, attempt: SegmentAttempt) -> None:
        span = spans.of_segment(run, attempt)
        metrics.SEGMENTS.labels(span.status).observe(span.seconds)
        if span.usage:
            metrics.TOKENS.labels("input").inc(span.usage.input_tokens)
            metrics.TOKENS.labels("output").inc(span.usage.output_tokens)
        self._ended("segment.ended", run, span)

    def _call_settled(self, run: Run, call: Call) -> None:
        span = spans.of_call(run, call)
        if call.attempt and not call.child_run_id:
            metrics.TOOLS.labels(span.status).observe(call.worked_seconds)
        if call.error:
            metrics.TOOL_ERRORS.labels(call.error).inc()
        self._ended("call.ended", run, span)

    def _wait_ended(self, run: Run, surface: Surface) -> None:
        span = spans.of_wait(run, surface)
        metrics.WAITS.labels(surface.kind, span.status).observe(span.seconds)
        self._ended("wait.ended", run, span, logging.INFO)

    def _ended(self, name: str, run: Run, span: Span, level: int = logging.DEBUG) -> None:
        _log(logging.INFO if span.error else level, name, run, span)
        if self.exporter:
            self.exporter.send(tracing.context(run.traceparent), span)


def _wait_began(run: Run, surface: Surface) -> None:
    metrics.SURFACES.labels(surface.kind).inc()
    level = logging.WARNING if surface.kind is Kind.OUTCOME_UNKNOWN else logging.INFO
    _log(level, "wait.began", run, spans.of_wait(run, surface))


def _end_columns_set(row: Table, is_new: bool) -> list[str]:
    held = (name for name in _END_COLUMNS if row.__dict__.get(name))
    return [name for name in held if is_new or inspect(row).attrs[name].history.added]


def _report_safely(report: partial[None]) -> None:
    try:
        report()
    except Exception:
        logger.exception("A change was committed, but could not be reported")


def _log(level: int, name: str, run: Run, span: Span) -> None:
    if not logger.isEnabledFor(level):
        return
    facts = {
        "event": name,
        "tenantId": run.tenant_id,
        "agentId": run.agent_id,
        "runId": run.id,
        "traceId": tracing.trace_id(run.traceparent),
        "spanId": span.span_id,
        "tool": span.attributes.get("gen_ai.tool.name"),
        "surfaceId": span.attributes.get("orchestrator.surface.id"),
        "kind": span.attributes.get("orchestrator.surface.kind"),
        "status": span.status,
        "decision": span.decision,
        "error": span.error,
        "seconds": span.seconds if span.ended_at else None,
    }
    given = {key: fact for key, fact in facts.items() if fact is not None}
    logger.log(level, "Run %s: %r: %s", run.id, span.name, span.error or span.status, extra=given)
