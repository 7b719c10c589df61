"""A server's tools, over all pages."""

from mcp import ClientSession
from mcp_types import PaginatedRequestParams, Tool
from pydantic import Field

from orchestrator.domain.calls import MAX_RESULT_BYTES, NotSent
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model

MAX_PAGES = 1000
MAX_TOOLS = 10_000


class ListedTool(Model):
    name: str
    description: str | None = None
    input_schema: JsonObject
    output_schema: JsonObject | None = None
    annotations: JsonObject = Field(default_factory=dict)
    """Hints as the server sent them, such as `readOnlyHint`. They are not verified."""


async def list_all(session: ClientSession) -> list[ListedTool]:
    tools: dict[str, ListedTool] = {}
    cursor, size = None, 0
    for _ in range(MAX_PAGES):
        page = await session.list_tools(params=PaginatedRequestParams(cursor=cursor))
        tools |= {tool.name: _listed(tool) for tool in page.tools}
        size += len(page.model_dump_json(exclude_none=True))
        if len(tools) > MAX_TOOLS or size > MAX_RESULT_BYTES:
            raise NotSent(
                f"the server lists more than {MAX_TOOLS} tools or {MAX_RESULT_BYTES // 2**20} MiB"
            )
        if not (cursor := page.next_cursor):
            return list(tools.values())
    raise NotSent(f"the server's list of tools runs past {MAX_PAGES} pages")


def _listed(tool: Tool) -> ListedTool:
    hints = tool.annotations
    return ListedTool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.input_schema,
        output_schema=tool.output_schema,
        annotations=hints.model_dump(by_alias=True, exclude_none=True) if hints else {},
    )
