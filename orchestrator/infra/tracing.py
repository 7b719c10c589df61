"""Handles W3C trace context. It is stored with the run, so a trace survives process restarts."""

import hashlib
import secrets
from typing import NamedTuple

from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

_w3c = TraceContextTextMapPropagator()
_MAX_STATE_LENGTH = 512  # the minimum that W3C asks services to propagate


class Context(NamedTuple):
    """A run's position in its trace. Send the stored text form only through `headers`."""

    trace_id: str
    span_id: str
    caller_span_id: str = ""
    state: str = ""

    def stored(self) -> str:
        return ";".join(self)


def context(stored: str) -> Context:
    return Context(*stored.split(";", 3))


def new_traceparent() -> str:
    return Context(secrets.token_hex(16), secrets.token_hex(8)).stored()


def root_context(traceparent: str | None, tracestate: str | None = None) -> str:
    """Returns a root run's context: under the caller's span if valid, or else a new trace."""
    carrier = {"traceparent": traceparent or ""}
    if tracestate and len(tracestate) <= _MAX_STATE_LENGTH:
        carrier["tracestate"] = tracestate
    caller = trace.get_current_span(_w3c.extract(carrier)).get_span_context()
    if not caller.is_valid:
        return new_traceparent()
    return Context(
        trace.format_trace_id(caller.trace_id),
        secrets.token_hex(8),
        trace.format_span_id(caller.span_id),
        caller.trace_state.to_header(),
    ).stored()


def child_context(stored: str) -> str:
    return context(stored)._replace(span_id=secrets.token_hex(8), caller_span_id="").stored()


def trace_id(stored: str) -> str:
    return context(stored).trace_id


def span_id(*key: object) -> str:
    """Derives a span id from a row's key, so any process can send it before the span ends."""
    return hashlib.sha256("/".join(map(str, key)).encode()).hexdigest()[:16]


def headers(stored: str, *key: object) -> dict[str, str]:
    """Returns trace headers whose parent is the span for `key`, or else the run's span."""
    run = context(stored)
    parent = {"traceparent": f"00-{run.trace_id}-{span_id(*key) if key else run.span_id}-01"}
    return parent | ({"tracestate": run.state} if run.state else {})
