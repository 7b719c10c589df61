"""An MCP server whose tool `work` sends the progress reports that it is given."""

from contextlib import contextmanager

from mcp import types
from mcp.server import Server

from tests.support.serving import serve_in_thread

SECRET = "a-key-that-only-the-server-gets"


@contextmanager
def reporting_server(admin):
    """Grants `work` to the agent, and yields whether each call asked for progress."""
    asked = []

    async def list_tools(context, params):
        return types.ListToolsResult(tools=[{"name": "work", "inputSchema": {"type": "object"}}])

    async def call_tool(context, params):
        asked.append("progress_token" in params.meta)
        for done, total, message in params.arguments["reports"]:
            said = message.replace("KEY", context.request.headers["x-api-key"])
            await context.session.report_progress(done, total, said)
        return types.CallToolResult(content=[types.TextContent(text="done")])

    server = Server("reporting", on_list_tools=list_tools, on_call_tool=call_tool)
    with serve_in_thread(server.streamable_http_app()) as url:
        body = {"name": "reporting", "url": f"{url}/mcp", "headers": {"X-Api-Key": SECRET}}
        admin.post("/api/mcp-servers", body)
        admin.tool("work", "reporting")
        admin.grant("work")
        yield asked


async def progress_of(client, reports):
    seen = []

    async def note(*report):
        seen.append(report)

    result = await client.call_tool("work", {"reports": reports}, progress_callback=note)
    assert result.content[0].text == "done"
    values = [value for value, _, _ in seen]
    assert values == sorted(set(values))
    return seen
