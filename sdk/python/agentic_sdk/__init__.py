"""The Python SDK of Agentic Orchestrator."""

from agentic_sdk.agent import AgenticAgent
from agentic_sdk.client import PlatformClient
from agentic_sdk.declarations import (
    SkillDefinition,
    SkillRequirement,
    ToolDefinition,
    ToolRequirement,
)
from agentic_sdk.errors import (
    AgentError,
    ApiError,
    AuthenticationError,
    ConflictError,
    ForbiddenError,
    InvalidRequestError,
    NotFoundError,
    PlatformError,
    UnreachableError,
)
from agentic_sdk.mcp_client import PlatformMCPClient
from agentic_sdk.replies import await_approval, done, message, request_tools, tool_call
from agentic_sdk.results import Applied, AuditEvent, Event, Message, Run, Session, Surface, Trace
from agentic_sdk.server.callers import TrustedPlatform
from agentic_sdk.serving import create_server, run
from agentic_sdk.surfaces.asking import (
    confirmation_surface,
    form_surface,
    picker_surface,
    request_approval,
    surface_request,
    text_surface,
)
from agentic_sdk.turns import (
    AgentMessage,
    AgentTurnRequest,
    AgentTurnResponse,
    Skill,
    TokenUsage,
    Tool,
    ToolCall,
    ToolResult,
)

__all__ = [
    "AgentError",
    "AgentMessage",
    "AgentTurnRequest",
    "AgentTurnResponse",
    "AgenticAgent",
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
    "PlatformMCPClient",
    "Run",
    "Session",
    "Skill",
    "SkillDefinition",
    "SkillRequirement",
    "Surface",
    "TokenUsage",
    "Tool",
    "ToolCall",
    "ToolDefinition",
    "ToolRequirement",
    "ToolResult",
    "Trace",
    "TrustedPlatform",
    "UnreachableError",
    "await_approval",
    "confirmation_surface",
    "create_server",
    "done",
    "form_surface",
    "message",
    "picker_surface",
    "request_approval",
    "request_tools",
    "run",
    "surface_request",
    "text_surface",
    "tool_call",
]
