"""An MCP server with resources and prompts, which records what it is asked to read."""

import asyncio
import base64
from contextlib import contextmanager

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.subscriptions import ResourceUpdated

from tests.support.serving import serve_in_thread

_PAGE = 700


class Library:
    url: str

    def __init__(self, name):
        self.name = name
        self.texts = {}
        """The listed resources. Bytes are sent as a blob."""
        self.unlisted = {}
        self.templates = []
        self.prompts = []
        self.is_broken = False
        self.reads = []

    async def list_resources(self, context, params):
        if self.is_broken:
            raise MCPError(types.INTERNAL_ERROR, "Broken")
        uris, start = list(self.texts), int(params.cursor or 0) if params else 0
        if reader := context.request.headers.get("x-reader"):
            uris.append(f"mail://{reader[:3]}")
        return types.ListResourcesResult(
            resources=[types.Resource(uri=uri, name=uri) for uri in uris[start : start + _PAGE]],
            next_cursor=str(start + _PAGE) if start + _PAGE < len(uris) else None,
        )

    async def list_templates(self, context, params):
        found = [types.ResourceTemplate(uri_template=each, name=each) for each in self.templates]
        return types.ListResourceTemplatesResult(resource_templates=found)

    async def read(self, context, params):
        self.reads.append(uri := params.uri)
        if (value := (self.texts | self.unlisted).get(uri)) is None:
            raise MCPError(types.INVALID_PARAMS, "Unknown")
        body = {"text": value} if isinstance(value, str) else {"blob": base64.b64encode(value)}
        return types.ReadResourceResult(contents=[{"uri": uri, **body}])

    async def listen(self, context, params):
        """Announces a change to each resource, once the subscription stands."""
        bus = InMemorySubscriptionBus()
        listening = asyncio.create_task(ListenHandler(bus)(context, params))
        await asyncio.sleep(0)
        for uri in self.texts:
            await bus.publish(ResourceUpdated(uri))
        return await listening

    async def subscribe(self, context, params):
        async def keep_changing():
            while True:
                await context.session.send_resource_updated(params.uri)
                await asyncio.sleep(0.1)

        self._changing = asyncio.create_task(keep_changing())
        return types.EmptyResult()

    async def list_prompts(self, context, params):
        return types.ListPromptsResult(prompts=[types.Prompt(name=each) for each in self.prompts])

    async def get_prompt(self, context, params):
        self.reads.append(params.name)
        asked = {"type": "text", "text": f"{self.name}: {(params.arguments or {}).get('topic')}"}
        messages = [
            {"role": "user", "content": asked},
            {"role": "assistant", "content": {"type": "text", "text": "Gladly."}},
        ]
        return types.GetPromptResult(description="A request.", messages=messages)

    async def complete(self, context, params):
        return types.CompleteResult(completion={"values": [f"{params.argument.value}is"]})

    async def list_tools(self, context, params):
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name="find", description="Links to resources.", input_schema={"type": "object"}
                )
            ]
        )

    async def call_tool(self, context, params):
        links = [types.ResourceLink(uri=uri, name="Found") for uri in self.unlisted]
        return types.CallToolResult(content=links)


async def _unknown_method(context, params):
    raise MCPError(types.METHOD_NOT_FOUND, "Unknown method")


@contextmanager
def library_server(name, *, by_handshake=False):
    library = Library(name)
    server = Server(
        name,
        on_list_resources=library.list_resources,
        on_list_resource_templates=library.list_templates,
        on_read_resource=library.read,
        on_subscriptions_listen=library.listen,
        on_list_prompts=library.list_prompts,
        on_get_prompt=library.get_prompt,
        on_completion=library.complete,
        on_list_tools=library.list_tools,
        on_call_tool=library.call_tool,
    )
    if by_handshake:
        server.add_request_handler("server/discover", types.RequestParams, _unknown_method)
        server.add_request_handler(
            "resources/subscribe", types.SubscribeRequestParams, library.subscribe
        )
    with serve_in_thread(server.streamable_http_app(stateless_http=not by_handshake)) as url:
        library.url = f"{url}/mcp"
        yield library
