"""Builds spans from rows, using OpenTelemetry's GenAI conventions.

Spans hold ids and codes, never content.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal, TypeAlias

from orchestrator.domain.model import Model
from orchestrator.domain.runs import Protocol
from orchestrator.domain.segments import Usage
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.runs.tables import Run, SegmentAttempt
from orchestrator.engine.surfaces.tables import Surface, SurfaceStatus
from orchestrator.infra import tracing

Attributes: TypeAlias = dict[str, str | int]
_MAX_TEXT_LENGTH = 128


class Tokens(Model):
    input_tokens: int
    output_tokens: int
    total_tokens: int


class Span(Model):
    span_id: str
    parent_span_id: str | None
    kind: Literal["run", "segment", "tool", "wait"]
    name: str
    run_id: str
    started_at: datetime
    ended_at: datetime | None
    status: str
    error: str | None = None
    decision: str | None = None
    """The gateway's verdict on a call, or what people chose at the end of a wait."""
    usage: Tokens | None = None
    """A run's includes its children's."""
    attributes: Attributes

    @property
    def seconds(self) -> float:
        return max(0, ((self.ended_at or self.started_at) - self.started_at).total_seconds())


def of_run(run: Run, parent: Run | None) -> Span:
    context = tracing.context(run.traceparent)
    above = context.caller_span_id or None
    if parent:
        call_id = None if parent.erased else run.parent_call_id
        above = tracing.span_id(call_id) if call_id else _span_of(parent)
    step = run.assignment.name if run.assignment else None
    invokes = run.protocol is not Protocol.CALL
    attributes = {
        "gen_ai.operation.name": "invoke_agent" if invokes else None,
        "gen_ai.agent.name": run.agent_id,
        "gen_ai.agent.version": str(run.agent_version),
        "gen_ai.conversation.id": run.session_id,
        "orchestrator.protocol": run.protocol,
        "orchestrator.step": step,
        # Backends sum `gen_ai.usage`, so only the segments use it.
        "orchestrator.total_tokens": run.total_tokens,
    }
    return Span(
        span_id=context.span_id,
        parent_span_id=above,
        kind="run",
        name=f"step {step}"
        if step
        else f"{'invoke_agent' if invokes else 'call_as'} {run.agent_id}",
        run_id=run.id,
        started_at=run.created_at,
        ended_at=run.finished_at,
        status=run.status,
        error=run.error.code if run.error else None,
        usage=_sum([run]),
        attributes=_attributes(run, attributes),
    )


def of_segment(run: Run, attempt: SegmentAttempt) -> Span:
    used = attempt.usage or []
    tokens = _sum(used) if used else None
    attributes = {
        "gen_ai.provider.name": used[-1].provider if used else None,
        "gen_ai.response.model": used[-1].model if used else None,
        "gen_ai.usage.input_tokens": tokens.input_tokens if tokens else None,
        "gen_ai.usage.output_tokens": tokens.output_tokens if tokens else None,
        "orchestrator.segment": attempt.segment,
    }
    return Span(
        span_id=tracing.span_id(run.id, attempt.attempt),
        parent_span_id=_span_of(run),
        kind="segment",
        name=f"segment {run.agent_id}",
        run_id=run.id,
        started_at=attempt.began_at,
        ended_at=attempt.ended_at,
        status=_outcome(attempt.error) if attempt.ended_at else "running",
        error=attempt.error,
        usage=tokens,
        attributes=_attributes(run, attributes),
    )


def of_call(run: Run, call: Call) -> Span:
    attributes: Attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.tool_name,
        "gen_ai.tool.call.id": call.declared_id,
        "orchestrator.call.id": call.id,
        "orchestrator.attempts": call.attempt,
    }
    return Span(
        span_id=tracing.span_id(call.id),
        parent_span_id=_span_of(run),
        kind="tool",
        name=f"execute_tool {call.tool_name}",
        run_id=run.id,
        started_at=call.created_at,
        ended_at=call.settled_at,
        status=_outcome(call.error) if call.settled_at else call.status,
        error=call.error,
        decision=call.verdict,
        attributes=_attributes(run, attributes),
    )


def of_wait(run: Run, surface: Surface) -> Span:
    attributes = {"orchestrator.surface.id": surface.id, "orchestrator.surface.kind": surface.kind}
    return Span(
        span_id=tracing.span_id("surface", surface.id),
        parent_span_id=tracing.span_id(surface.call_id) if surface.call_id else _span_of(run),
        kind="wait",
        name=f"wait {surface.kind}",
        run_id=run.id,
        started_at=surface.created_at,
        ended_at=surface.settled_at,
        status=surface.status,
        error="expired" if surface.status is SurfaceStatus.EXPIRED else None,
        decision=surface.choice,
        attributes=_attributes(run, attributes),
    )


def _span_of(run: Run) -> str:
    return tracing.context(run.traceparent).span_id


def _outcome(error: str | None) -> str:
    return "failed" if error else "succeeded"


def _sum(spenders: Sequence[Usage | Run]) -> Tokens:
    return Tokens(
        input_tokens=sum(each.input_tokens for each in spenders),
        output_tokens=sum(each.output_tokens for each in spenders),
        total_tokens=sum(each.total_tokens for each in spenders),
    )


def _attributes(run: Run, own: Mapping[str, str | int | None]) -> Attributes:
    common = {"gen_ai.agent.id": run.agent_id, "orchestrator.tenant.id": run.tenant_id}
    return {
        name: value[:_MAX_TEXT_LENGTH] if isinstance(value, str) else value
        for name, value in {**common, **own}.items()
        if value is not None
    }
