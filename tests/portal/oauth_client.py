"""The official Python MCP client, signing in by OAuth. It is driven as `oauth_client.mjs` is."""

import asyncio
import json
import sys

import httpx2
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client


async def open_url(url):
    print(json.dumps({"open": url}), flush=True)


async def call(auth, url, name, arguments):
    async with (
        httpx2.AsyncClient(auth=auth, timeout=90) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        tools = (await client.list_tools()).tools
        result = await client.call_tool(name, arguments)
    return {"tools": [tool.name for tool in tools], "text": result.content[0].text}


async def refresh(auth, url):
    before = await auth.for_server(url).get_tokens()
    after = await auth.for_server(url).refresh()
    return {"rotated": after.refresh_token != before.refresh_token}


async def main(url):
    auth = BrowserAuth("Python client", open_url=open_url)
    while line := await asyncio.to_thread(sys.stdin.readline):
        command = json.loads(line)
        answer = await (refresh(auth, url) if "refresh" in command else call(auth, url, **command))
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
