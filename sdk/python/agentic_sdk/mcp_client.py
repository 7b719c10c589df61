"""An MCP client for the orchestrator's tools, for an agent that runs its own loop."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import httpx
from httpx_sse import EventSource

from agentic_sdk.client.connection import http_client
from agentic_sdk.errors import PlatformError, UnreachableError
from agentic_sdk.turns import Tool, ToolResult, new_id
from agentic_sdk.wire import FORWARDED_HEADERS, JsonObject, compact, file_part

APPROVAL_PENDING = "approval_pending"

# The orchestrator serves this protocol version without sessions, so requests are independent.
_PROTOCOL = {
    "mcp-protocol-version": "2025-11-25",
    "accept": "application/json, text/event-stream",
    "x-tool-listing": "all",
}
_RETRY_AFTER_SECONDS = (0.25, 0.5, 1, 2, 4, 8, 15, 30)
# JSON-RPC's "internal error" code means that the orchestrator is stopping or its database is down.
_TRY_AGAIN = -32603


class PlatformMCPClient:
    def __init__(
        self, url: str, *, token: str | None = None, headers: Mapping[str, str] | None = None
    ):
        """Connects to `url`: the orchestrator's address, with or without `/mcp`.

        Pass an agent key as `token`, or the `headers` of an A2A request, whose delegation and trace
        headers are forwarded.
        """
        given = httpx.Headers(headers)
        forwarded = {name: given[name] for name in FORWARDED_HEADERS if name in given}
        self._trace = {k: v for k, v in forwarded.items() if k.startswith("trace")}
        self._http = http_client(url, token, timeout=None)
        address = self._http.base_url
        path = address.path.rstrip("/").removesuffix("/mcp")
        self._url = address.copy_with(path=f"{path}/mcp", query=None, fragment=None)
        self._http.headers.update(_PROTOCOL | forwarded)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def list_tools(self) -> list[Tool]:
        tools: list[JsonObject] = []
        page: JsonObject = {}
        while not page or page.get("nextCursor"):
            page = await self._request("tools/list", {"cursor": page["nextCursor"]} if page else {})
            tools += page["tools"]
        return [
            Tool(name=t["name"], description=t.get("description", ""), parameters=t["inputSchema"])
            for t in tools
        ]

    async def call_tool(
        self,
        name: str,
        arguments: JsonObject | None = None,
        *,
        idempotency_key: str | None = None,
        wait: bool = True,
    ) -> ToolResult:
        """Calls a tool and returns its result.

        A call that still needs a person returns the error `approval_pending`, immediately if `wait`
        is false. Repeat it with the same `idempotency_key` to get its result.
        """
        key = idempotency_key or new_id()
        meta: JsonObject = {"orchestrator/idempotencyKey": key, **self._trace}
        if not wait:
            meta["orchestrator/wait"] = False
        params = {"name": name, "arguments": arguments or {}, "_meta": meta}
        result = await self._request("tools/call", params)
        parts = [_content_part(block) for block in result["content"]]
        texts = [part["text"] for part in parts if part["type"] == "text"]
        structured = result.get("structuredContent")
        output = "\n".join(texts) if texts or structured is None else json.dumps(structured)
        error = error_code(output) if result.get("isError") else None
        return ToolResult(
            tool_call_id=key,
            name=name,
            output=output,
            parts=parts if len(texts) < len(parts) else None,
            structured=structured,
            error=error,
        )

    async def _request(self, method: str, params: JsonObject) -> JsonObject:
        """Retries while the orchestrator restarts. Idempotency keys make that safe."""
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        for delay in _RETRY_AFTER_SECONDS:
            with suppress(httpx.TransportError):
                if reply := await self._send(body):
                    if "error" not in reply:
                        return dict(reply["result"])
                    if reply["error"]["code"] != _TRY_AGAIN:
                        raise PlatformError(reply["error"]["message"], code="mcp_error")
            await asyncio.sleep(delay)
        raise UnreachableError(f"No answer from {self._url}.", code="unreachable")

    async def _send(self, body: str) -> JsonObject | None:
        """Returns the JSON-RPC response, or None if the request should be retried."""
        headers = {"content-type": "application/json"}
        async with self._http.stream("POST", self._url, content=body, headers=headers) as response:
            if response.is_server_error or response.status_code == 429:
                return None
            if not response.is_success:
                said = (await response.aread())[:500].decode(errors="replace")
                raise PlatformError(f"/mcp answered {response.status_code}: {said}", code="refused")
            if "event-stream" not in response.headers.get("content-type", ""):
                return dict(json.loads(await response.aread()))
            async for event in EventSource(response).aiter_sse():
                if event.data and "id" in (reply := event.json()):
                    return dict(reply)
        return None


def _content_part(block: JsonObject) -> JsonObject:
    """Converts an MCP content block to what an agent would get for it over AG-UI."""
    inner = block.get("resource") or block
    if "text" in inner:
        return {"type": "text", "text": inner["text"]}
    if data := inner.get("data") or inner.get("blob"):
        return file_part("data", data, inner.get("mimeType"))
    return {"type": "text", "text": compact(block)}


def error_code(output: Any) -> str:
    """Returns the code in a failed call's output, which is `{"error": {"code", "message"}}`."""
    with suppress(ValueError, TypeError, KeyError):
        return str(json.loads(output)["error"]["code"])
    return "tool_error"
