"""A server's tools, over all pages. One odd tool or page does not hide the others."""

import json
from collections.abc import Iterable
from contextlib import suppress

from mcp import ClientSession, MCPError
from mcp.shared.inbound import find_invalid_x_mcp_header
from mcp_types import ListToolsResult, Request, Result, Tool
from pydantic import Field, ValidationError

from orchestrator.domain.calls import MAX_RESULT_BYTES, NotSent, ResultLost, ResultTooLarge
from orchestrator.domain.json import Json, JsonObject, compact, well_formed
from orchestrator.domain.model import Model
from orchestrator.infra.clients.mcp.transport import Delivery, current_delivery

MAX_PAGES = 1000
MAX_TOOLS = 10_000
# Well within the time for the whole list, so that a page that hangs leaves the earlier ones.
_LATER_PAGE_SECONDS = 20.0


class ListedTool(Model):
    name: str
    description: str | None = None
    input_schema: JsonObject
    output_schema: JsonObject | None = None
    annotations: JsonObject = Field(default_factory=dict)
    """Hints as the server sent them, such as `readOnlyHint`. They are not verified."""
    problem: str | None = None
    """Why the tool cannot be used as it is listed."""
    callable_name: str | None = None
    """The name that agents call it by, or will once it is imported. Only the API fills it in."""


class ListedTools(list[ListedTool]):
    def __init__(
        self,
        tools: Iterable[ListedTool],
        warnings: Iterable[str],
        cut_short: str | None = None,
        capabilities: Iterable[str] = (),
    ):
        super().__init__(tools)
        self.capabilities = set(capabilities)
        """What the server says that it has, such as `resources`."""
        self.warnings = list(warnings)
        self.cut_short = cut_short
        """Why the rest of the list is missing, if it is."""


async def list_all(session: ClientSession) -> ListedTools:
    tools: dict[str, ListedTool] = {}
    warnings: list[str] = []
    has = {name for name, value in session.server_capabilities or () if value is not None}
    try:
        await _read_pages(session, tools, warnings)
    except (MCPError, NotSent, ResultLost, ResultTooLarge) as error:
        if not tools:
            if (
                isinstance(error, MCPError)
                and "tools" not in has
                and has & {"resources", "prompts"}
            ):
                return ListedTools((), (), None, has)
            raise
        # The server's own message may contain a secret.
        cause = f"JSON-RPC error {error.code}" if isinstance(error, MCPError) else str(error)
        warnings.append(f"The list of tools breaks off, so some may be missing: {cause}.")
        return ListedTools(tools.values(), dict.fromkeys(warnings), cause, has)
    return ListedTools(tools.values(), dict.fromkeys(warnings), None, has)


async def _read_pages(
    session: ClientSession, tools: dict[str, ListedTool], warnings: list[str]
) -> None:
    cursor: Json = None
    followed, size = set(), 0
    for _ in range(MAX_PAGES):
        try:
            page = await request_page(session, cursor, "tools/list", "tools")
        except (MCPError, NotSent):
            # To some servers an empty cursor is a real one. Others mean that the list has ended.
            if cursor == "":
                return
            raise
        size += len(compact(page))
        known, entries = len(tools), page.get("tools") or []
        if size > MAX_RESULT_BYTES or known + len(entries) > MAX_TOOLS:
            raise NotSent(
                f"the server lists more than {MAX_TOOLS} tools or {MAX_RESULT_BYTES // 2**20} MiB"
            )
        for entry in entries:
            _add(session, entry, tools, warnings)
        followed.add(compact(cursor))
        cursor = page.get("nextCursor")
        if cursor is None or cursor is False:
            return
        if compact(cursor) in followed and len(tools) == known:
            if cursor != "":
                warnings.append("The server repeats a page of its list, so tools may be missing.")
            return
    raise NotSent(f"the server's list of tools runs past {MAX_PAGES} pages")


async def request_page(session: ClientSession, cursor: Json, method: str, field: str) -> JsonObject:
    """Returns the page as it arrived, because the session refuses all of it for one odd entry."""
    params = None if cursor is None else {"cursor": cursor}
    request = Request[JsonObject | None, str](method=method, params=params)
    delivery = Delivery()
    token = current_delivery.set(delivery)
    try:
        await session.send_request(request, Result, _LATER_PAGE_SECONDS if params else None)
    except ValidationError:
        if delivery.result is None:
            raise
    finally:
        current_delivery.reset(token)
    page = delivery.result or {}
    # Go writes an empty list as null.
    if not isinstance(page.get(field), list | None):
        raise NotSent(f"the server's answer does not follow MCP, at {field}")
    return page


def _add(
    session: ClientSession, entry: Json, tools: dict[str, ListedTool], warnings: list[str]
) -> None:
    if not (isinstance(entry, dict) and isinstance(entry.get("name"), str) and entry["name"]):
        warnings.append(f"An entry in the list has no name, and is left out: {compact(entry):.100}")
        return
    tool = _listed(entry)
    if session.discover_result is not None:
        tool = _with_header_arguments(session, tool)
    if (earlier := tools.get(tool.name)) and earlier != tool:
        warnings.append(f"The server defines {tool.name!r} more than once. The last one is used.")
        # Either may be the one that runs, so only the hints that they share hold.
        hints = {k: v for k, v in tool.annotations.items() if earlier.annotations.get(k) == v}
        tool = tool.model_copy(update={"annotations": hints})
    tools[tool.name] = tool


def _listed(entry: JsonObject) -> ListedTool:
    description, hints = entry.get("description"), entry.get("annotations")
    hints = hints if isinstance(hints, dict) else {}
    arguments = _schema(entry.get("inputSchema", entry.get("input_schema")))
    return ListedTool(
        name=entry["name"],
        description=description if isinstance(description, str) else None,
        input_schema=arguments or {},
        output_schema=_schema(entry.get("outputSchema")) or None,
        annotations={name: hint for name, hint in hints.items() if hint is not None},
        problem="its input schema is not a JSON object" if arguments is None else None,
    )


def _schema(written: Json) -> JsonObject | None:
    """Returns None for what is no schema. A missing one allows anything."""
    if isinstance(written, str) and written:
        with suppress(ValueError, RecursionError):
            written = well_formed(json.loads(written))
    if written is True or written in (None, "", []):
        return {}
    return written if isinstance(written, dict) else None


def _with_header_arguments(session: ClientSession, tool: ListedTool) -> ListedTool:
    """Tells a stateless session which of the tool's arguments it must repeat in headers."""
    if cause := find_invalid_x_mcp_header(tool.input_schema):
        return tool.model_copy(update={"problem": f"its `x-mcp-header` is invalid: {cause}"})
    known = Tool.model_construct(name=tool.name, input_schema=tool.input_schema)
    # The session's public way to learn this is `list_tools`, which refuses odd pages.
    session._absorb_tool_listing(ListToolsResult.model_construct(tools=[known]), complete=False)
    return tool
