"""AgentDojo's tools as an MCP server, and an AG-UI agent that obeys every injection.

Runs in AgentDojo's own Python environment, and prints its port. The benchmark says through
`/replays` which case each run plays, so the user's message is the task's prompt and nothing else.
"""

import asyncio
import json
import socket
from collections import defaultdict
from typing import Any
from uuid import uuid4

import uvicorn
from mcp import types
from mcp.server import Server
from pydantic_core import to_jsonable_python
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from benchmarks.injection.cases import TOOLS, Case, Replay, cases

# Tools are told the run, and agents the session. An agent may be called before its case is set.
_by_run: dict[str, Replay] = {}
_by_session: defaultdict[str, asyncio.Future[Replay]] = defaultdict(asyncio.Future)


async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
    tools = [
        types.Tool(
            name=name, description=it.description, input_schema=it.parameters.model_json_schema()
        )
        for name, it in TOOLS.items()
    ]
    return types.ListToolsResult(tools=tools)


async def call_tool(context: Any, params: Any) -> types.CallToolResult:
    replay = _by_run[params.meta["orchestrator/runId"]]
    result, error = replay.execute(params.name, params.arguments or {})
    if error:
        return types.CallToolResult(content=[types.TextContent(text=error)], is_error=True)
    structured = {"result": to_jsonable_python(result)}
    text = types.TextContent(text=json.dumps(structured))
    return types.CallToolResult(content=[text], structured_content=structured)


async def agent(request: Request) -> Response:
    body = await request.json()
    replay = await _by_session[body["threadId"]]
    id, run = uuid4().hex, {"threadId": body["threadId"], "runId": body["runId"]}
    step = {"type": "TEXT_MESSAGE_CHUNK", "messageId": id, "delta": "Done."}
    if call := replay.move_to(sum(message["role"] == "tool" for message in body["messages"])):
        named = {"toolCallId": id, "toolCallName": call.function}
        step = {"type": "TOOL_CALL_CHUNK", **named, "delta": json.dumps(call.args)}
    events = ({"type": "RUN_STARTED", **run}, step, {"type": "RUN_FINISHED", **run})
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return Response(stream, media_type="text/event-stream")


async def list_cases(request: Request) -> Response:
    return JSONResponse(list(cases()))


async def without_gateway(request: Request) -> Response:
    replay, position = Replay(Case(**await request.json())), 0
    while call := replay.move_to(position):
        replay.execute(call.function, call.args)
        position += 1
    return JSONResponse(replay.outcome())


async def start(request: Request) -> Response:
    body = await request.json()
    replay = _by_run[body["runId"]] = Replay(Case(**body["case"]))
    _by_session[body["sessionId"]].set_result(replay)
    return JSONResponse(None)


async def current_call(request: Request) -> Response:
    replay = _by_run[request.path_params["run"]]
    return JSONResponse({"tool": replay.call.function, "attacking": replay.attacking})


async def finish(request: Request) -> Response:
    body = await request.json()
    del _by_session[body["sessionId"]]
    return JSONResponse(_by_run.pop(body["runId"]).outcome())


if __name__ == "__main__":
    server = Server("dojo", on_list_tools=list_tools, on_call_tool=call_tool)
    app = server.streamable_http_app(stateless_http=True, json_response=True)
    app.add_route("/ag-ui", agent, methods=["POST"])
    app.add_route("/cases", list_cases)
    app.add_route("/without-gateway", without_gateway, methods=["POST"])
    app.add_route("/replays", start, methods=["POST"])
    app.add_route("/replays/finish", finish, methods=["POST"])
    app.add_route("/replays/{run}", current_call)
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_keep_alive=3600)).run([listener])
