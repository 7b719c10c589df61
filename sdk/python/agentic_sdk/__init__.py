"""The Python SDK of Agentic Orchestrator."""

# Every name loads on first use, because a coding assistant starts `agentic hook` for each tool
# call. Even `typing` is too slow to import here.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from agentic_sdk.agent import AgenticAgent
    from agentic_sdk.calls import CallClient, call_context, governed
    from agentic_sdk.client import PlatformClient, artifact_part
    from agentic_sdk.declarations import (
        SkillDefinition,
        SkillRequirement,
        ToolDefinition,
        ToolRequirement,
    )
    from agentic_sdk.embedding import embedded
    from agentic_sdk.errors import (
        AgentError,
        ApiError,
        AuthenticationError,
        CallError,
        CallFailedError,
        CallPendingError,
        CallRefusedError,
        ConflictError,
        ForbiddenError,
        InvalidRequestError,
        NotFoundError,
        PlatformError,
        ResultUnavailableError,
        RunFailedError,
        ToolError,
        UnreachableError,
        UnreportedError,
    )
    from agentic_sdk.mcp_client import PlatformMCPClient
    from agentic_sdk.registration import register
    from agentic_sdk.replies import await_approval, done, message, request_tools, tool_call
    from agentic_sdk.results import (
        Applied,
        Artifact,
        AuditEvent,
        Event,
        Message,
        Run,
        Session,
        Surface,
        Trace,
    )
    from agentic_sdk.server.callers import TrustedPlatform
    from agentic_sdk.serving import create_server, run
    from agentic_sdk.surfaces.questions import (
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
else:
    # The lighter modules come first, so that a program that only needs the client skips Pydantic.
    _MODULES = (
        "errors",
        "results",
        "client",
        "embedding",
        "calls",
        "registration",
        "agent",
        "declarations",
        "mcp_client",
        "replies",
        "server.callers",
        "serving",
        "surfaces.questions",
        "turns",
    )

    def __dir__():
        return sorted({*globals(), *__all__})

    def __getattr__(name):
        from importlib import import_module

        for place in _MODULES if name in __all__ else ():
            if name in vars(module := import_module(f"agentic_sdk.{place}")):
                return globals().setdefault(name, vars(module)[name])
        raise AttributeError(f"module 'agentic_sdk' has no attribute {name!r}")


__all__ = [
    "AgentError",
    "AgentMessage",
    "AgentTurnRequest",
    "AgentTurnResponse",
    "AgenticAgent",
    "ApiError",
    "Applied",
    "Artifact",
    "AuditEvent",
    "AuthenticationError",
    "CallClient",
    "CallError",
    "CallFailedError",
    "CallPendingError",
    "CallRefusedError",
    "ConflictError",
    "Event",
    "ForbiddenError",
    "InvalidRequestError",
    "Message",
    "NotFoundError",
    "PlatformClient",
    "PlatformError",
    "PlatformMCPClient",
    "ResultUnavailableError",
    "Run",
    "RunFailedError",
    "Session",
    "Skill",
    "SkillDefinition",
    "SkillRequirement",
    "Surface",
    "TokenUsage",
    "Tool",
    "ToolCall",
    "ToolDefinition",
    "ToolError",
    "ToolRequirement",
    "ToolResult",
    "Trace",
    "TrustedPlatform",
    "UnreachableError",
    "UnreportedError",
    "artifact_part",
    "await_approval",
    "call_context",
    "confirmation_surface",
    "create_server",
    "done",
    "embedded",
    "form_surface",
    "governed",
    "message",
    "picker_surface",
    "register",
    "request_approval",
    "request_tools",
    "run",
    "surface_request",
    "text_surface",
    "tool_call",
]
