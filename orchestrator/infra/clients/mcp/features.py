"""Lists and reads a server's resources and prompts.

What is read becomes a `ToolResult`, so that the ledger and guardrails treat it as any other.
"""

from collections.abc import Mapping

from mcp import ClientSession, MCPError
from mcp_types import INVALID_PARAMS, METHOD_NOT_FOUND, Request, Result

from orchestrator.domain.calls import MAX_RESULT_BYTES, NotSent, ToolResult
from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.infra.clients.mcp.catalogs import Catalog, Feature
from orchestrator.infra.clients.mcp.errors import error_result, result_of_error
from orchestrator.infra.clients.mcp.listing import MAX_PAGES, request_page

MAX_ENTRIES = 10_000
RESOURCE_NOT_FOUND = -32002
"""The code of the handshake versions. Later ones use INVALID_PARAMS."""
NO_SUCH_RESOURCE = "The server has no such resource."


CATALOGS = {
    Feature.RESOURCES: (Catalog.RESOURCES, Catalog.TEMPLATES),
    Feature.PROMPTS: (Catalog.PROMPTS,),
}


async def list_entries(feature: Feature, session: ClientSession) -> dict[Catalog, list[Json]]:
    return {catalog: await _read_pages(session, catalog) for catalog in CATALOGS[feature]}


async def _read_pages(session: ClientSession, catalog: Catalog) -> list[Json]:
    entries: list[Json] = []
    cursor: Json = None
    size = 0
    for _ in range(MAX_PAGES):
        try:
            page = await request_page(session, cursor, catalog.method, catalog.field)
        except MCPError as error:
            # Many servers have resources and no templates, or the reverse.
            if error.code == METHOD_NOT_FOUND and cursor is None:
                return []
            raise
        entries += page.get(catalog.field) or []
        size += len(compact(page))
        if size > MAX_RESULT_BYTES or len(entries) > MAX_ENTRIES:
            raise NotSent(
                f"its answer to {catalog.method} has more than {MAX_ENTRIES:,} entries "
                f"or {MAX_RESULT_BYTES // 2**20} MiB"
            )
        if (cursor := page.get("nextCursor")) in (None, ""):
            return entries
    raise NotSent(f"its answer to {catalog.method} runs past {MAX_PAGES} pages")


async def send_read(
    session: ClientSession,
    feature: Feature,
    arguments: JsonObject,
    seconds: float,
    meta: JsonObject,
    answers: Mapping[str, JsonObject] | None,
    state: str | None,
) -> None:
    """Sends the request that a reader's arguments stand for. Its Delivery gets the result."""
    params = dict(arguments)
    if (partial := params.pop("complete", None)) is None:
        method = "resources/read" if feature is Feature.RESOURCES else "prompts/get"
    else:
        method, filled = "completion/complete", params.pop("arguments", None)
        kind = "ref/resource" if feature is Feature.RESOURCES else "ref/prompt"
        params = {"ref": {"type": kind, **params}, "argument": partial}
        params |= {"context": {"arguments": filled}} if filled else {}
    params["_meta"] = meta
    params |= {"inputResponses": dict(answers)} if answers else {}
    params |= {} if state is None else {"requestState": state}
    request = Request[JsonObject, str](method=method, params=params)
    await session.send_request(request, Result, seconds)


def read_failure(feature: Feature, arguments: JsonObject, error: MCPError) -> ToolResult:
    if "complete" in arguments:
        if error.code == METHOD_NOT_FOUND:
            return ToolResult(structured={"values": []})
    elif feature is Feature.RESOURCES and error.code in (RESOURCE_NOT_FOUND, INVALID_PARAMS):
        return error_result(f"{NO_SUCH_RESOURCE} {error.message}")
    return result_of_error(error)


def read_answer(feature: Feature, arguments: JsonObject, result: JsonObject) -> ToolResult:
    """Contents become embedded resources, and messages become blocks that have a `role`."""
    if "complete" in arguments:
        if isinstance(completion := result.get("completion"), dict):
            return ToolResult(structured=completion)
    elif feature is Feature.RESOURCES:
        if _are_objects(contents := result.get("contents")):
            return ToolResult(content=[{"type": "resource", "resource": c} for c in contents or ()])
    elif _are_objects(messages := result.get("messages")) and _are_objects(
        [message.get("content") for message in messages or ()]
    ):
        about = result.get("description")
        return ToolResult(
            content=[{**each["content"], "role": each.get("role")} for each in messages or ()],
            structured={"description": about} if about else None,
        )
    return error_result("The server's answer does not follow MCP.")


def _are_objects(value: Json) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)
