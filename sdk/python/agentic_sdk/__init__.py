"""The Python SDK of Agentic Orchestrator."""

from agentic_sdk.client import PlatformClient
from agentic_sdk.errors import (
    ApiError,
    AuthenticationError,
    ConflictError,
    ForbiddenError,
    InvalidRequestError,
    NotFoundError,
    PlatformError,
    UnreachableError,
)
from agentic_sdk.results import Applied, AuditEvent, Event, Message, Run, Session, Surface, Trace

__all__ = [
    "ApiError",
    "Applied",
    "AuditEvent",
    "AuthenticationError",
    "ConflictError",
    "Event",
    "ForbiddenError",
    "InvalidRequestError",
    "Message",
    "NotFoundError",
    "PlatformClient",
    "PlatformError",
    "Run",
    "Session",
    "Surface",
    "Trace",
    "UnreachableError",
]
