import time

from orchestrator.infra.clients.mcp import HttpServer, StdioServer


def address(tools, stdio):
    if stdio:
        return StdioServer(tools.command[0], tuple(tools.command[1:]))
    return HttpServer(tools.url, (("Authorization", "Bearer key"),))


async def call(clients, server, tool, arguments=None, *, send_within=60, **options):
    options = {"meta": {}, "user": "requester", "timeout": 60} | options
    send_by = time.monotonic() + send_within
    return await clients.call_tool(server, tool, arguments or {}, send_by=send_by, **options)


def text(result):
    return result.content[0]["text"]
