"""Reads the trace of a run and its descendants from the database."""

from collections import defaultdict
from collections.abc import Iterator

from sqlalchemy import select
from sqlalchemy.orm import defer, joinedload

from orchestrator.domain.model import Model
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.calls.tool_names import WITHHELD_NAME, names_a_tool
from orchestrator.engine.runs import queries, transitions
from orchestrator.engine.runs.access import RunAccess
from orchestrator.engine.runs.tables import Run, SegmentAttempt, Turn
from orchestrator.engine.surfaces.tables import Surface
from orchestrator.infra import tracing
from orchestrator.infra.db.database import Tx
from orchestrator.operations.telemetry import spans
from orchestrator.operations.telemetry.spans import Span

MAX_SPANS_OF_A_KIND = 5000
_FREE_TEXT = ("gen_ai.conversation.id", "gen_ai.tool.call.id", "orchestrator.surface.id")


class Trace(Model):
    trace_id: str
    spans: list[Span]
    """Depth first: the run's own, and after each span its children in the order they began."""
    truncated: bool
    """Whether later spans are left out."""


async def trace_of(tx: Tx, access: RunAccess, top: Run) -> Trace:
    most = MAX_SPANS_OF_A_KIND
    tree = select(Run).where(queries.in_subtree(top), access.listed)
    tree = tree.options(joinedload(Run.turn).defer(Turn.state))
    runs = {run.id: run for run in await tx.scalars(tree.order_by(Run.seq).limit(most))}
    segments = select(SegmentAttempt).where(SegmentAttempt.run_id.in_(runs))
    calls = select(Call).where(Call.run_id.in_(runs)).options(defer(Call.arguments))
    waits = select(Surface).where(Surface.run_id.in_(runs))
    waits = waits.options(defer(Surface.card), defer(Surface.question), defer(Surface.response))

    parents = {**runs, **{run.id: run for run in await queries.ancestors(tx, top)}}
    kinds = [
        [spans.of_run(run, parents.get(run.parent_run_id or "")) for run in runs.values()],
        [
            spans.of_segment(run, now)
            for run in runs.values()
            if (now := transitions.current_attempt(run))
        ],
        [
            spans.of_segment(runs[attempt.run_id], attempt)
            for attempt in await tx.scalars(segments.order_by(SegmentAttempt.began_at).limit(most))
        ],
        [
            spans.of_call(runs[call.run_id], call)
            for call in await tx.scalars(calls.order_by(Call.created_at).limit(most))
        ],
        [
            spans.of_wait(runs[surface.run_id], surface)
            for surface in await tx.scalars(waits.order_by(Surface.seq).limit(most))
        ],
    ]
    if not access.may_read(top):
        named = select(Call.id).where(Call.run_id.in_(runs), names_a_tool(top.tenant_id))
        of_tools = set(await tx.scalars(named.order_by(Call.created_at).limit(most)))
        kinds = [[_without_free_text(span, of_tools) for span in kind] for kind in kinds]
    # Deduplicate by id, because a segment may end between two of the reads above.
    first, *others = {span.span_id: span for kind in kinds for span in kind}.values()
    children: dict[str | None, list[Span]] = defaultdict(list)
    for span in sorted(others, key=lambda span: span.started_at):
        children[span.parent_span_id].append(span)

    def walk(span: Span) -> Iterator[Span]:
        yield span
        for child in children[span.span_id]:
            yield from walk(child)

    return Trace(
        trace_id=tracing.trace_id(top.traceparent),
        spans=list(walk(first)),
        truncated=any(len(kind) == most for kind in kinds),
    )


def _without_free_text(span: Span, calls_of_tools: set[str]) -> Span:
    """Drops the ids and names that a client or an agent chose, since they could be anything."""
    kept = {name: value for name, value in span.attributes.items() if name not in _FREE_TEXT}
    name = span.name
    if span.kind == "tool" and kept["orchestrator.call.id"] not in calls_of_tools:
        name, kept["gen_ai.tool.name"] = f"execute_tool {WITHHELD_NAME}", WITHHELD_NAME
    return span.model_copy(update={"name": name, "attributes": kept})
