"""A server on the official library whose tools ask, in the way of either generation of MCP."""

import gc
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

SEATS = {
    "type": "object",
    "properties": {"seats": {"type": "integer", "minimum": 1}, "window": {"type": "boolean"}},
    "required": ["seats"],
}


def question(message="How many?", schema=SEATS, **more):
    params = {"message": message, "requestedSchema": schema, **more}
    return {"method": "elicitation/create", "params": params}


def command(log, *flags):
    return [sys.executable, "-P", __file__, str(log), *flags]


class AskingServer:
    """Its tool `book` puts each of its argument `rounds`, and returns all the answers."""

    def __init__(self, log, *flags):
        self._log = log
        self._command = command(log, "--http", *flags)

    def __enter__(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.PIPE)
        self.url = f"http://127.0.0.1:{int(self._process.stdout.readline())}/mcp"
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        with self._process:
            self._process.kill()

    def keys(self, mark):
        """The idempotency key of each request so far."""
        calls = map(json.loads, self._log.read_text().splitlines())
        return [call["key"] for call in calls if call["mark"] == mark]


# The rest runs in the server's process.


def _result(answers):
    return types.CallToolResult(content=[types.TextContent(text=json.dumps(answers))])


async def _ask_in_mid_call(context, arguments):
    answers = []
    for requests in arguments["rounds"]:
        answers.append({})
        for key, request in requests.items():
            params = request["params"]
            with anyio.move_on_after(arguments.get("patience")):
                answer = await context.session.elicit_form(
                    params["message"], params["requestedSchema"], context.request_id
                )
                answers[-1][key] = answer.model_dump(exclude_none=True)
    await anyio.sleep(arguments.get("linger", 0))
    return _result(answers)


def _ask_by_returning(params):
    answers, rounds = [], params.arguments["rounds"]
    if params.request_state:
        given = (params.input_responses or {}).items()
        answers = json.loads(params.request_state.removeprefix("sealed:"))
        answers.append({key: answer.model_dump(exclude_none=True) for key, answer in given})
    if len(answers) == len(rounds):
        if params.arguments.get("die"):
            os._exit(1)
        return _result(answers)
    asked = {"inputRequests": rounds[len(answers)], "requestState": f"sealed:{json.dumps(answers)}"}
    return types.InputRequiredResult.model_validate(asked)


async def _serve(log, http, handshake):
    async def list_tools(context, params):
        return types.ListToolsResult(tools=[{"name": "book", "inputSchema": {"type": "object"}}])

    async def call_tool(context, params):
        key = context.params.get("_meta", {}).get("orchestrator/idempotencyKey")
        with log.open("a") as lines:
            print(json.dumps({"key": key, "mark": params.arguments.get("mark")}), file=lines)
        if handshake:
            return await _ask_in_mid_call(context, params.arguments)
        return _ask_by_returning(params)

    server = Server("asking", on_list_tools=list_tools, on_call_tool=call_tool)
    if not http:
        async with stdio_server() as streams:
            await serve_loop(server, *streams, lifespan_state={})
        return
    inner = server.streamable_http_app()

    async def app(scope, receive, send):
        if handshake and scope["type"] == "http":
            scope["headers"] = [each for each in scope["headers"] if each[1] != b"2026-07-28"]
        await inner(scope, receive, send)

    port = next((int(flag[7:]) for flag in sys.argv if flag.startswith("--port=")), 0)
    listener = socket.create_server(("127.0.0.1", port))
    print(listener.getsockname()[1], flush=True)
    await uvicorn.Server(uvicorn.Config(app, log_level="critical")).serve([listener])


if __name__ == "__main__":
    gc.set_threshold(50_000)  # or collecting takes much of the time of these imports
    import anyio
    import mcp_types as types
    import uvicorn
    from mcp.server import Server
    from mcp.server.runner import serve_loop
    from mcp.server.stdio import stdio_server

    anyio.run(_serve, Path(sys.argv[1]), "--http" in sys.argv, "--handshake" in sys.argv)
