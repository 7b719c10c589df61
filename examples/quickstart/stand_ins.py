"""Stands in for your AG-UI agent and your MCP server: python stand_ins.py [PORT]"""

import json
import sys
from uuid import uuid4

import uvicorn
from mcp.server.mcpserver import MCPServer
from starlette.responses import Response

server = MCPServer("notes", log_level="WARNING")


@server.tool()
def save_note(text: str) -> str:
    """Save a note."""
    print(f"save_note ran with {text!r}", flush=True)
    return "Saved."


@server.custom_route("/agent", methods=["POST"])
async def agent(request):
    """Asks to save whatever the user says, then reports how that went."""
    body = await request.json()
    last = body["messages"][-1]
    if last["role"] == "tool":
        words = "I was not able to save it." if last.get("error") else "I saved your note."
        step = {"type": "TEXT_MESSAGE_CHUNK", "messageId": uuid4().hex, "delta": words}
    else:
        step = {"type": "TOOL_CALL_CHUNK", "toolCallId": uuid4().hex, "toolCallName": "save_note"}
        step["delta"] = json.dumps({"text": last["content"]})
    run = {"threadId": body["threadId"], "runId": body["runId"]}
    events = [{"type": "RUN_STARTED", **run}, step, {"type": "RUN_FINISHED", **run}]
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return Response(stream, media_type="text/event-stream")


if __name__ == "__main__":
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 8000
    uvicorn.run(server.streamable_http_app(), port=port, access_log=False)
