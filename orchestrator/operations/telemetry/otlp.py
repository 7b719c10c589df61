"""Exports spans to an OTLP collector, in batches from a background thread."""

import os
from datetime import datetime

from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags, TraceState

from orchestrator.infra.tracing import Context
from orchestrator.operations.telemetry.spans import Span

_SCOPE = InstrumentationScope("orchestrator")


def is_configured() -> bool:
    return any(os.environ.get(f"OTEL_EXPORTER_OTLP{kind}_ENDPOINT") for kind in ("", "_TRACES"))


class Exporter:
    """Avoids the global tracer, through which libraries would put URLs and error texts in spans."""

    def __init__(self) -> None:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

        self._batches = BatchSpanProcessor(OTLPSpanExporter())
        named = Resource({"service.name": "orchestrator"})
        self._resource = named.merge(OTELResourceDetector().detect())

    def send(self, trace: Context, span: Span) -> None:
        facts = {
            "orchestrator.run.id": span.run_id,
            "orchestrator.status": span.status,
            "orchestrator.decision": span.decision,
            "error.type": span.error,
        }
        self._batches.on_end(
            ReadableSpan(
                span.name,
                _context(trace, span.span_id),
                _context(trace, span.parent_span_id) if span.parent_span_id else None,
                self._resource,
                span.attributes | {name: fact for name, fact in facts.items() if fact},
                kind=SpanKind.CLIENT if span.kind == "segment" else SpanKind.INTERNAL,
                status=Status(StatusCode.ERROR if span.error else StatusCode.UNSET),
                start_time=_nanoseconds(span.started_at),
                end_time=_nanoseconds(span.ended_at or span.started_at),
                instrumentation_scope=_SCOPE,
            )
        )

    def close(self) -> None:
        self._batches.shutdown()  # type: ignore[no-untyped-call]


def _context(trace: Context, span_id: str) -> SpanContext:
    state = TraceState.from_header([trace.state])
    flags = TraceFlags(TraceFlags.SAMPLED)
    return SpanContext(int(trace.trace_id, 16), int(span_id, 16), False, flags, state)


def _nanoseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 10**6) * 1000
