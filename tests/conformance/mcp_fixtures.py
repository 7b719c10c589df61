"""An MCP server with the tools that the conformance suite calls by name."""

import asyncio
import base64
import io
import wave

from mcp import types
from mcp.server import Server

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


async def call_tool(context, params):
    if params.name == "test_tool_with_progress":
        await asyncio.sleep(SLOW_SECONDS)
    failed = params.name == "test_error_handling"
    return types.CallToolResult(content=CONTENT[params.name], is_error=failed)


def app():
    server = Server("fixtures", on_list_tools=list_tools, on_call_tool=call_tool)
    return server.streamable_http_app(stateless_http=True)
