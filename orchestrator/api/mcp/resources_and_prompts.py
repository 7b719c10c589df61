"""Answers MCP's requests for resources, prompts and completions. Each read is a reader's call."""

import base64
import json
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, TypeAlias, TypeVar

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel, ValidationError

from orchestrator.api.mcp import cancellation, translation
from orchestrator.domain.calls import CallError, ToolResult
from orchestrator.domain.errors import Problem
from orchestrator.domain.json import JsonObject
from orchestrator.engine.commands import mcp_listings
from orchestrator.engine.commands.mcp_calls import Caller
from orchestrator.engine.commands.mcp_listings import Listings, Route, Unroutable
from orchestrator.engine.commands.single_call_runs import CallRequest
from orchestrator.infra.clients.mcp import Catalog, Feature
from orchestrator.infra.clients.mcp.features import CATALOGS, NO_SUCH_RESOURCE, RESOURCE_NOT_FOUND
from orchestrator.registry.tools.readers import LONGEST_URI

PAGE_SIZE = 1000
REFUSED = 1000
"""The JSON-RPC code of the gateway's answers. MCP leaves codes outside its range to servers."""

M = TypeVar("M", bound=BaseModel)
Context: TypeAlias = ServerRequestContext[Any]
RunCall: TypeAlias = Callable[
    [Context, CallRequest, float], Awaitable[tuple[ToolResult, str | None]]
]

_MODELS: dict[Catalog, tuple[type[BaseModel], type[BaseModel]]] = {
    Catalog.RESOURCES: (types.Resource, types.ListResourcesResult),
    Catalog.TEMPLATES: (types.ResourceTemplate, types.ListResourceTemplatesResult),
    Catalog.PROMPTS: (types.Prompt, types.ListPromptsResult),
}
# A client that kept an answer would get round a revocation, and the audit trail.
_UNCACHED = {"cacheScope": "private", "ttlMs": 0}
_MAX_SUGGESTIONS = 100


class ResourcesAndPrompts:
    def __init__(
        self, listings: Listings, caller: Caller, headers: Mapping[str, str], run_call: RunCall
    ):
        self._listings = listings
        self._caller = caller
        self._headers = headers
        self._run_call = run_call

    def register(self, server: Server[Any]) -> None:
        """Registers the handlers, even for a caller with no grant yet.

        A client reads the server's capabilities only once, and a grant may come later.
        """
        add = server.add_request_handler
        for feature, catalogs in CATALOGS.items():
            for each in catalogs:
                add(each.method, types.PaginatedRequestParams, partial(self._list, feature, each))
        add("resources/read", types.ReadResourceRequestParams, self._read)
        add("resources/subscribe", types.SubscribeRequestParams, self._subscribe)
        add("resources/unsubscribe", types.UnsubscribeRequestParams, self._unsubscribe)
        add("prompts/get", types.GetPromptRequestParams, self._get_prompt)
        add("completion/complete", types.CompleteRequestParams, self._complete)

    async def _list(
        self,
        feature: Feature,
        catalog: Catalog,
        context: Context,
        params: types.PaginatedRequestParams,
    ) -> BaseModel:
        start = _position(catalog, params.cursor)
        max_age = mcp_listings.FRESH_SECONDS if start else 0
        listings = await self._listings.of(self._caller, feature, max_age=max_age)
        failed = [each for each in listings.values() if each.problem]
        warnings = [str(each.problem) for each in failed]
        if failed and len(failed) == len(listings):
            raise _error(REFUSED, {"code": failed[0].code, "message": " ".join(warnings)})
        entries = [
            (server, entry)
            for server, listing in sorted(listings.items())
            if not listing.problem
            for entry in listing.entries[catalog]
        ]
        names, (entry_model, page_model) = (
            mcp_listings.namespace_of(feature, listings),
            _MODELS[catalog],
        )
        page = []
        for server, entry in entries[start : start + PAGE_SIZE]:
            try:
                entry_model.model_validate(entry, by_name=False)
            except ValidationError:
                warnings.append(f"Entries of {server!r} that do not follow MCP are left out.")
            else:
                page.append(entry | {catalog.key: names.public_name(server, entry[catalog.key])})
        end = start + PAGE_SIZE
        more = {"nextCursor": _cursor(catalog, end)} if end < len(entries) else {}
        meta = {"_meta": {"orchestrator/warnings": [*dict.fromkeys(warnings)]}} if warnings else {}
        return page_model.model_validate({catalog.field: page, **more, **meta, **_UNCACHED})

    async def _read(
        self, context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        route, result, meta = await self._call(context, params, Feature.RESOURCES, params.uri, {})
        contents = [block["resource"] for block in result.content if "resource" in block]
        contents = [
            each | {"uri": route.prefix + str(each.get("uri", route.name))} for each in contents
        ]
        return _valid(types.ReadResourceResult, {"contents": contents, "_meta": meta, **_UNCACHED})

    async def _subscribe(
        self, context: Context, params: types.SubscribeRequestParams
    ) -> types.EmptyResult:
        """Reads the resource first, so that only a caller who may read it hears of its changes."""
        route, _, meta = await self._call(context, params, Feature.RESOURCES, params.uri, {})
        session = cancellation.session_of(self._caller, self._headers)
        try:
            await self._listings.subscribe(self._caller, session, route, meta["orchestrator/runId"])
        except (Unroutable, Problem) as refusal:
            raise _error(REFUSED, {"code": refusal.code, "message": str(refusal)}) from None
        return types.EmptyResult()

    async def _unsubscribe(
        self, context: Context, params: types.UnsubscribeRequestParams
    ) -> types.EmptyResult:
        session = cancellation.session_of(self._caller, self._headers)
        await self._listings.unsubscribe(session, params.uri)
        return types.EmptyResult()

    async def _get_prompt(
        self, context: Context, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        more = {"arguments": params.arguments or {}}
        _, result, meta = await self._call(context, params, Feature.PROMPTS, params.name, more)
        messages = [
            {"role": block["role"], "content": {k: v for k, v in block.items() if k != "role"}}
            for block in result.content
            if "role" in block
        ]
        about = result.structured or {}
        return _valid(types.GetPromptResult, {**about, "messages": messages, "_meta": meta})

    async def _complete(
        self, context: Context, params: types.CompleteRequestParams
    ) -> types.CompleteResult:
        if isinstance(ref := params.ref, types.PromptReference):
            feature, name = Feature.PROMPTS, ref.name
        else:
            feature, name = Feature.RESOURCES, ref.uri
        more = {
            "arguments": (params.context and params.context.arguments) or {},
            "complete": {"name": params.argument.name, "value": params.argument.value},
        }
        _, result, meta = await self._call(context, params, feature, name, more)
        found = result.structured or {}
        if isinstance(values := found.get("values"), list) and len(values) > _MAX_SUGGESTIONS:
            found = found | {"values": values[:_MAX_SUGGESTIONS], "hasMore": True}
        return _valid(types.CompleteResult, {"completion": found, "_meta": meta})

    async def _call(
        self,
        context: Context,
        params: types.RequestParams,
        feature: Feature,
        name: str,
        more: JsonObject,
    ) -> tuple[Route, ToolResult, JsonObject]:
        """Returns where the call went, its result, and the answer's `_meta`. A failure raises."""
        key = "uri" if feature is Feature.RESOURCES else "name"
        if not 0 < len(name) <= LONGEST_URI:
            message = f"`{key}` must have from 1 to {LONGEST_URI:,} characters."
            raise MCPError(types.INVALID_PARAMS, message)
        is_older_read = key == "uri" and context.protocol_version not in MODERN_PROTOCOL_VERSIONS
        not_found = RESOURCE_NOT_FOUND if is_older_read else types.INVALID_PARAMS
        try:
            route = await self._listings.route(self._caller, feature, name)
        except Unroutable as refusal:
            codes = {
                mcp_listings.NOT_FOUND: not_found,
                mcp_listings.AMBIGUOUS: types.INVALID_PARAMS,
            }
            failure = {"code": refusal.code, "message": str(refusal), key: name}
            raise _error(codes.get(refusal.code, REFUSED), failure) from None
        except Problem as refusal:
            raise _error(REFUSED, {"code": refusal.code, "message": refusal.detail}) from None
        call = types.CallToolRequestParams(
            name=route.reader.key, arguments={key: route.name, **more}, _meta=params.meta
        )
        result, run_id = await self._run_call(context, *translation.read_call(call, self._headers))
        if result.is_error:
            failure = json.loads(result.content[-1]["text"])["error"] | {key: name, "runId": run_id}
            if failure["code"] == CallError.TOOL_ERROR and NO_SUCH_RESOURCE in failure["message"]:
                raise _error(not_found, failure | {"code": mcp_listings.NOT_FOUND})
            is_invalid = failure["code"] == CallError.INVALID_ARGUMENTS
            raise _error(types.INVALID_PARAMS if is_invalid else REFUSED, failure)
        # The gateway's own notices, such as that an approver edited the arguments.
        notices = [b["text"] for b in result.content if b.keys() == {"type", "text"}]
        meta = {"orchestrator/runId": run_id} | (
            {"orchestrator/warnings": notices} if notices else {}
        )
        return route, result, meta


def _error(code: int, failure: JsonObject) -> MCPError:
    return MCPError(code, failure["message"], {k: v for k, v in failure.items() if k != "message"})


def _valid(model: type[M], answer: JsonObject) -> M:
    try:
        return model.model_validate(answer, by_name=False)
    except ValidationError as error:
        message = f"The server's answer does not follow MCP, at {error.errors()[0]['loc'][0]}."
        raise _error(REFUSED, {"code": CallError.TOOL_ERROR, "message": message}) from None


def _cursor(catalog: Catalog, position: int) -> str:
    return base64.urlsafe_b64encode(f"{catalog.field}:{position}".encode()).decode()


def _position(catalog: Catalog, cursor: str | None) -> int:
    if not cursor:
        return 0
    try:
        field, _, position = base64.urlsafe_b64decode(cursor).decode().partition(":")
        if field == catalog.field and position.isdigit():
            return int(position)
    except ValueError:
        pass
    raise MCPError(types.INVALID_PARAMS, "That cursor is not from this list. Start with none.")
