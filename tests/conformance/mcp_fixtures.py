"""An MCP server with the tools, resources and prompts that the conformance suite asks for."""

import asyncio
import base64
import io
import wave
from functools import partial

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler

from tests.support.tool_server import PNG


def _silence():
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as sound:
        sound.setparams((1, 1, 8000, 0, "NONE", ""))
        sound.writeframes(b"\x80" * 8)
    return base64.b64encode(buffer.getvalue()).decode()


TEXT = {"type": "text", "text": "Through the gateway."}
IMAGE = {"type": "image", "data": PNG, "mimeType": "image/png"}
RESOURCE = {
    "type": "resource",
    "resource": {"uri": "test://note", "mimeType": "text/plain", "text": "A note."},
}
CONTENT = {
    "test_simple_text": [TEXT],
    "test_image_content": [IMAGE],
    "test_audio_content": [{"type": "audio", "data": _silence(), "mimeType": "audio/wav"}],
    "test_embedded_resource": [RESOURCE],
    "test_multiple_content_types": [TEXT, IMAGE, RESOURCE],
    "test_error_handling": [TEXT],
    "test_tool_with_progress": [TEXT],
    "test_logging_tool": [TEXT],
    "test_custom_headers": [TEXT],
    "json_schema_2020_12_tool": [TEXT],
    "test_trigger_tool_change": [TEXT],
    "test_trigger_prompt_change": [TEXT],
}
SCHEMAS = {
    "test_custom_headers": {"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}},
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": {"$anchor": "addressDef", "type": "string"}},
        "properties": {"to": {"$ref": "#/$defs/address"}, "shop": {}, "express": {}},
        "additionalProperties": False,
        "allOf": [{"anyOf": [{"required": ["to"]}, {"required": ["shop"]}]}],
        "if": {"required": ["express"]},
        "then": {"required": ["to"]},
        "else": {"required": ["shop"]},
    },
}
# /mcp reports progress of its own while a tool works, and the suite wants three reports.
SLOW_SECONDS = 3


async def list_tools(context, params):
    tools = [
        types.Tool(
            name=name,
            description="A fixture.",
            input_schema={"type": "object", **SCHEMAS.get(name, {})},
        )
        for name in CONTENT
    ]
    return types.ListToolsResult(tools=tools)


async def call_tool(triggers, context, params):
    if trigger := triggers.get(params.name):
        await asyncio.to_thread(trigger)
    if params.name == "test_tool_with_progress":
        await asyncio.sleep(SLOW_SECONDS)
    failed = params.name == "test_error_handling"
    return types.CallToolResult(content=CONTENT[params.name], is_error=failed)


RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "Read through the gateway."},
    "test://static-binary": {"mimeType": "image/png", "blob": PNG},
    "test://watched-resource": {"mimeType": "text/plain", "text": "Unchanged."},
}
PROMPT_ARGUMENTS = {
    "test_simple_prompt": [],
    "test_prompt_with_arguments": ["arg1", "arg2"],
    "test_prompt_with_embedded_resource": ["resourceUri"],
    "test_prompt_with_image": [],
}


async def list_resources(context, params):
    listed = [types.Resource(uri=uri, name=uri, description="A fixture.") for uri in RESOURCES]
    return types.ListResourcesResult(resources=listed)


async def list_templates(context, params):
    template = types.ResourceTemplate(uri_template="test://template/{id}/data", name="data")
    return types.ListResourceTemplatesResult(resource_templates=[template])


async def read_resource(context, params):
    uri = params.uri
    if uri not in RESOURCES and not uri.startswith("test://template/"):
        raise MCPError(types.INVALID_PARAMS, "There is no such resource.")
    body = RESOURCES.get(uri) or {"mimeType": "text/plain", "text": f"The data at {uri}"}
    return types.ReadResourceResult(contents=[{"uri": uri, **body}])


async def list_prompts(context, params):
    prompts = [
        types.Prompt(
            name=name,
            description="A fixture.",
            arguments=[types.PromptArgument(name=each, required=True) for each in arguments],
        )
        for name, arguments in PROMPT_ARGUMENTS.items()
    ]
    return types.ListPromptsResult(prompts=prompts)


async def get_prompt(context, params):
    attached = {"test_prompt_with_embedded_resource": [RESOURCE], "test_prompt_with_image": [IMAGE]}
    blocks = [*attached.get(params.name, ()), {"type": "text", "text": f"Use {params.arguments}."}]
    return types.GetPromptResult(messages=[{"role": "user", "content": each} for each in blocks])


async def complete(context, params):
    return types.CompleteResult(completion=types.Completion(values=[f"{params.argument.value}s"]))


def app(triggers):
    """`triggers` has a function to run for each tool that must change a list."""
    server = Server(
        "fixtures",
        on_list_tools=list_tools,
        on_call_tool=partial(call_tool, triggers),
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
        on_completion=complete,
        on_subscriptions_listen=ListenHandler(InMemorySubscriptionBus()),
    )
    return server.streamable_http_app(stateless_http=True)
