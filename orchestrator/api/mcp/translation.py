"""Translates between MCP messages and the orchestrator's tools, calls and results."""

from collections.abc import Mapping, Sequence

from mcp import MCPError, types
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import TypeAdapter, ValidationError

from orchestrator.api.mcp.output_schemas import published_schema
from orchestrator.domain.calls import ToolResult
from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.domain.segments import OfferedTool
from orchestrator.engine.commands.connect import WaitingToConnect
from orchestrator.engine.commands.single_call_runs import CallRequest, WaitingForPerson

MAX_WAIT_SECONDS = 45
"""The longest that a request waits for a person. Most clients time out after a minute."""
INSTRUCTIONS = (
    "Some calls need a person's approval. If one returns `approval_pending`, show its `url` to "
    "the user, and later repeat the call with the same arguments to get the result. If one "
    "times out, it may still be waiting: repeat it in the same way."
)

_IDEMPOTENCY_KEY = "orchestrator/idempotencyKey"
_WAIT = "orchestrator/wait"
_LONGEST_NAME = 128
_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)


def to_tool_list(tools: Sequence[OfferedTool]) -> types.ListToolsResult:
    listed = [
        types.Tool(
            name=tool.name,
            description=tool.description,
            input_schema={**tool.parameters, "type": "object"},
            output_schema=published_schema(tool),
            annotations=types.ToolAnnotations(read_only_hint=True) if tool.only_reads else None,
        )
        for tool in sorted(tools, key=lambda tool: tool.name)
    ]
    return types.ListToolsResult(tools=listed, cache_scope="private", ttl_ms=0)


def read_call(
    params: types.CallToolRequestParams, headers: Mapping[str, str]
) -> tuple[CallRequest, float]:
    """Returns the call, and how many seconds it may wait for a person."""
    meta: JsonObject = dict(params.meta or {})
    key = meta.get(_IDEMPOTENCY_KEY)
    if key is not None and not (isinstance(key, str) and key):
        raise MCPError(
            types.INVALID_PARAMS, f"`{_IDEMPOTENCY_KEY}` must be a string that is not empty."
        )
    carrier = meta if isinstance(meta.get("traceparent"), str) else headers
    state = carrier.get("tracestate")
    trace = carrier.get("traceparent"), state if isinstance(state, str) else None
    wants_progress = meta.get("progress_token") is not None
    request = CallRequest(params.name, params.arguments or {}, key, *trace, wants_progress)
    return request, _wait_seconds(meta.get(_WAIT))


def require_tool_name(name: str) -> None:
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
        raise MCPError(
            types.INVALID_PARAMS, "That cannot be a tool's name. Call one that is listed."
        )


def _wait_seconds(wait: Json) -> float:
    if wait is None or wait is True:
        return MAX_WAIT_SECONDS
    if isinstance(wait, int | float) and 0 <= wait <= MAX_WAIT_SECONDS:
        return float(wait)
    message = f"`{_WAIT}` must be true, false, or from 0 to {MAX_WAIT_SECONDS} seconds."
    raise MCPError(types.INVALID_PARAMS, message)


def progress_message(held: WaitingForPerson, public_url: str) -> str:
    if held.surface_id is None:
        return "Waiting for a person to resume the run."
    if isinstance(held, WaitingToConnect):
        return f"Waiting for the user to connect to this tool's server at {held.url}"
    return f"Waiting for a person to answer at {_link(held, public_url)}"


def pending_result(held: WaitingForPerson, public_url: str) -> ToolResult:
    message = (
        f"{progress_message(held, public_url)}\n"
        "The call stays open. Repeat it unchanged for its result."
    )
    where = {"surfaceId": held.surface_id, "url": _link(held, public_url)}
    return ToolResult.failure("approval_pending", message, **where if held.surface_id else {})


def _link(held: WaitingForPerson, public_url: str) -> str:
    if isinstance(held, WaitingToConnect):
        return held.url
    return f"{public_url}/surfaces/{held.surface_id}"


def to_call_result(
    result: ToolResult, version: str, run_id: str | None = None
) -> types.CallToolResult:
    content, structured = [_block(block) for block in result.content], result.structured
    if version in HANDSHAKE_PROTOCOL_VERSIONS and not isinstance(structured, dict | None):
        # Before 2026, structured content had to be an object.
        content, structured = content or [types.TextContent(text=compact(structured))], None
    return types.CallToolResult(
        content=content,
        structured_content=structured,
        is_error=result.is_error,
        _meta={"orchestrator/runId": run_id} if run_id else None,
    )


def _block(block: JsonObject) -> types.ContentBlock:
    """Passes an invalid block on as text: clients would reject it, but the tool has already run."""
    try:
        return _BLOCK.validate_python(block)
    except ValidationError:
        return types.TextContent(text=compact(block))
