"""Spans hang from ids stored with the run, so one trace outlives every process that adds to it."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

_tracer = trace.get_tracer("orchestrator")
_w3c = TraceContextTextMapPropagator()


def new_traceparent() -> str:
    return f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-01"


def continuing(traceparent: str | None) -> str:
    """For a new root run: in the caller's trace if its header is valid, else in a new one."""
    caller = trace.get_current_span(_w3c.extract({"traceparent": traceparent or ""}))
    context = caller.get_span_context()
    if not context.is_valid:
        return new_traceparent()
    return f"00-{context.trace_id:032x}-{secrets.token_hex(8)}-01"


def beneath(traceparent: str) -> str:
    return f"00-{trace_id(traceparent)}-{secrets.token_hex(8)}-01"


def trace_id(traceparent: str) -> str:
    return traceparent.split("-")[1]


@contextmanager
def span(name: str, traceparent: str, attributes: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Gives the W3C headers that continue the trace."""
    parent = _w3c.extract({"traceparent": traceparent})
    # An exception's text may quote content, so only its occurrence is recorded.
    with _tracer.start_as_current_span(
        name, parent, attributes=attributes, record_exception=False, set_status_on_exception=False
    ):
        headers: dict[str, str] = {}
        _w3c.inject(headers)
        yield headers


@contextmanager
def exporting() -> Iterator[None]:
    """Sends spans over OTLP while the standard OTEL_* variables name a collector."""
    provider = TracerProvider(
        resource=Resource({"service.name": "orchestrator"}).merge(OTELResourceDetector().detect())
    )
    if any(os.environ.get(f"OTEL_EXPORTER_OTLP{kind}_ENDPOINT") for kind in ("", "_TRACES")):
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    try:
        yield
    finally:
        provider.shutdown()
