"""Calls that the orchestrator decides on and records, and that run in this process."""

from agentic_sdk.calls.answers import Call, Outcome, error_for_model
from agentic_sdk.calls.client import CallClient, default_client
from agentic_sdk.calls.context import CallOptions, already_governed, call_context, current_context
from agentic_sdk.calls.decorator import declaration_of, governed, governed_functions
from agentic_sdk.calls.exchange import idempotency_key

__all__ = [
    "Call",
    "CallClient",
    "CallOptions",
    "Outcome",
    "already_governed",
    "call_context",
    "current_context",
    "declaration_of",
    "default_client",
    "error_for_model",
    "governed",
    "governed_functions",
    "idempotency_key",
]
