"""Decides what a caller's tool list holds: every tool, or two that search and call them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from orchestrator.api.mcp import tool_index
from orchestrator.domain.calls import CallError, ToolResult
from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import JsonObject, compact
from orchestrator.domain.json_schema import Schema
from orchestrator.domain.segments import OfferedTool
from orchestrator.engine.commands.mcp_calls import Caller
from orchestrator.engine.commands.single_call_runs import CallRequest

HEADER = "X-Tool-Listing"
MOST_LISTED = 100
_DEFAULT_RESULTS = 5
_SEARCH = {
    "type": "object",
    "properties": {
        "query": {
            "type": "string",
            "minLength": 1,
            "maxLength": 500,
            "description": "The service, action and object, such as `github create issue`. "
            "Or a tool's exact name.",
        },
        "limit": {"type": "integer", "minimum": 1, "maximum": 50, "default": _DEFAULT_RESULTS},
    },
    "required": ["query"],
    "additionalProperties": False,
}
_CALL = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "description": "The tool's name, as the search gave it."},
        "arguments": {
            "type": "object",
            "additionalProperties": True,
            "description": "They must fit the tool's `inputSchema`.",
        },
    },
    "required": ["name"],
    "additionalProperties": False,
}
_SEARCH_ARGUMENTS, _CALL_ARGUMENTS = Schema(_SEARCH), Schema(_CALL)


class Listing:
    def __init__(self, caller: Caller, headers: Mapping[str, str]):
        self._caller = caller
        choice = headers.get(HEADER, caller.listing)
        if choice not in ("auto", "all", "search"):
            raise Invalid(f"The header {HEADER} must be `auto`, `all` or `search`.")
        # A delegation's token is held by a program, which hands the tools to its own framework.
        is_long = caller.key_digest is not None and len(caller.tools) > MOST_LISTED
        self.searches = choice == "search" or (choice == "auto" and is_long)

    @cached_property
    def tools(self) -> Sequence[OfferedTool]:
        if not self.searches:
            return self._caller.tools
        search, call = self._free_name("search_tools"), self._free_name("call_tool")
        finds = (
            "Finds tools by keywords, and returns each one's name, description and schemas. You "
            "have many tools that are not listed, so search before you decide that something "
            f"cannot be done. If nothing fits, try other words. Then use `{call}`."
        )
        calls = f"Calls a tool that `{search}` has found, and returns its result."
        return [OfferedTool(search, finds, _SEARCH, True), OfferedTool(call, calls, _CALL)]

    def granted(self, name: str) -> OfferedTool | None:
        return next((tool for tool in self._caller.tools if tool.name == name), None)

    def _free_name(self, name: str) -> str:
        """Prefixes a built-in tool's name until no granted tool has the same."""
        return self._free_name(f"orchestrator_{name}") if self.granted(name) else name

    async def resolve(self, request: CallRequest) -> CallRequest | ToolResult:
        """Returns the call that the gateway should get, or the answer if there is none to make."""
        if not self.searches:
            return request
        (search, call), arguments = self.tools, request.arguments
        if request.tool_name == search.name:
            return _refusal(_SEARCH_ARGUMENTS, arguments) or await self._search(arguments)
        if request.tool_name == call.name:
            return _refusal(_CALL_ARGUMENTS, arguments) or replace(
                request, tool_name=arguments["name"], arguments=arguments.get("arguments", {})
            )
        return request

    async def _search(self, arguments: JsonObject) -> ToolResult:
        caller, limit = self._caller, int(arguments.get("limit", _DEFAULT_RESULTS))
        owner = (caller.tenant_id, *caller.chain)
        found = await tool_index.search(owner, caller.tools, arguments["query"], limit)
        answer = {"tools": [_described(tool) for tool in found]}
        return ToolResult(content=[{"type": "text", "text": compact(answer)}], structured=answer)


def _refusal(schema: Schema, arguments: JsonObject) -> ToolResult | None:
    if complaint := schema.complaint_about(arguments):
        message = f"The arguments do not fit this tool's schema. {complaint}"
        return ToolResult.failure(CallError.INVALID_ARGUMENTS, message)
    return None


def _described(tool: OfferedTool) -> JsonObject:
    return {
        "name": tool.name,
        "description": tool.description,
        "inputSchema": tool.parameters,
        **({"outputSchema": tool.output_schema} if tool.output_schema else {}),
        "readOnly": tool.only_reads,
    }
