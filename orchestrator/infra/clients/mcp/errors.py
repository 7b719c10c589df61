"""Classifies an MCP server's errors by whether the call may have taken effect."""

import re
from http import HTTPStatus

from mcp import MCPError
from mcp_types import (
    CONNECTION_CLOSED,
    HEADER_MISMATCH,
    INTERNAL_ERROR,
    MISSING_REQUIRED_CLIENT_CAPABILITY,
    REQUEST_TIMEOUT,
    UNSUPPORTED_PROTOCOL_VERSION,
    URL_ELICITATION_REQUIRED,
)

from orchestrator.domain.calls import InconclusiveError, ResultLost, ToolResult
from orchestrator.domain.json import compact

# Earlier versions of the MCP Python SDK report a timeout with the HTTP status.
_TIMEOUTS = (REQUEST_TIMEOUT, HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.GATEWAY_TIMEOUT)
_UNHANDLED_EXCEPTION, _CANCELLED = 0, -32800
_SERVER_ERRORS = range(-32099, -32000 + 1)
_REFUSALS = (
    HEADER_MISMATCH,
    MISSING_REQUIRED_CLIENT_CAPABILITY,
    UNSUPPORTED_PROTOCOL_VERSION,
    URL_ELICITATION_REQUIRED,
)
# A proxy built on the TypeScript SDK turns its own client's error into a result with this text.
_RELAYED = re.compile(rf"MCP error ({REQUEST_TIMEOUT}|{CONNECTION_CLOSED}):")


def error_result(message: str) -> ToolResult:
    return ToolResult(content=[{"type": "text", "text": message}], is_error=True)


def result_of_error(error: MCPError) -> ToolResult:
    """Raises ResultLost unless the error shows that the call took no effect."""
    details = "" if error.data is None else f" {compact(error.data):.2000}"
    return _require_conclusive(error.code, error_result(error.message + details))


def check_relayed_error(result: ToolResult) -> ToolResult:
    """Raises ResultLost if the result only relays a proxy's timeout or lost connection."""
    text = result.content[0].get("text") if result.is_error and result.content else None
    relayed = _RELAYED.search(text) if isinstance(text, str) else None
    return _require_conclusive(int(relayed[1]), result) if relayed else result


def is_from_handler(code: object) -> bool:
    """Whether the code is one for work that failed or was stopped after it had begun."""
    return code in (INTERNAL_ERROR, _UNHANDLED_EXCEPTION, _CANCELLED) or code in range(499, 600)


def is_servers_own(code: object) -> bool:
    """Whether the code's meaning is left to the server, which may give it at any time."""
    return code in _SERVER_ERRORS and code not in _REFUSALS


def _require_conclusive(code: int, result: ToolResult) -> ToolResult:
    # People and the audit trail see the cause, so it omits the server's message.
    if code in _TIMEOUTS:
        cause = f"the server or a proxy reported a timeout (JSON-RPC error {code})"
        raise ResultLost(cause, timed_out=True)
    if is_from_handler(code) or is_servers_own(code):
        raise InconclusiveError(f"the server answered with the JSON-RPC error {code}", result)
    return result
