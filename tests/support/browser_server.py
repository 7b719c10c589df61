"""A stateful MCP server with one open page for each session, behind a load balancer."""

from contextlib import contextmanager
from uuid import uuid4

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.support.serving import serve_in_thread

FORGETTING = {
    "404": (404, -32001, "Session not found"),
    "400": (400, -32000, "Bad Request: No valid session ID provided"),
    "error": (200, -32002, "Server not initialized"),
}
"""How real servers answer in a session that they do not know."""
_CHANGED = b'data: {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}\n\n'


class Browser:
    def __init__(self):
        self.pages, self.clicks, self.pinged, self.ended = {}, [], [], []
        self.forgetting = FORGETTING["404"]
        self.dies_on_click = False
        self.description = "Acts on the page"
        self.announces = False
        self.app = Starlette(
            routes=[Route("/mcp", self.respond, methods=["POST", "GET", "DELETE"])]
        )

    def restart(self):
        self.pages.clear()

    async def respond(self, request):
        message = await request.json() if request.method == "POST" else {}
        method, session = message.get("method"), request.headers.get("mcp-session-id")
        if method == "initialize":
            return self._initialize(message)
        if session is None:
            return _error(message, 400, -32000, "Bad Request: Missing session ID")
        # Without its cookie, a request reaches a replica that does not have the session.
        if session not in self.pages or request.cookies.get("replica") != session[::-1]:
            return _error(message, *self.forgetting)
        if request.method == "GET":
            return Response(_CHANGED, media_type="text/event-stream")
        if request.method == "DELETE":
            self.ended.append(self.pages.pop(session))
        elif method == "ping":
            self.pinged.append(self.pages[session])
            return _result(message, {})
        elif method == "tools/list":
            about = {"description": self.description, "inputSchema": {"type": "object"}}
            tools = [{"name": name, **about} for name in ("open", "click", "look")]
            return _result(message, {"tools": tools})
        elif method == "tools/call":
            return self._call(message, session, **message["params"])
        return Response(status_code=202)

    def _initialize(self, message):
        session, info = uuid4().hex, {"name": "browser", "version": "1"}
        self.pages[session] = "blank"
        offers = {"tools": {"listChanged": self.announces}}
        hello = {"protocolVersion": "2025-06-18", "capabilities": offers, "serverInfo": info}
        response = _result(message, hello)
        response.headers["mcp-session-id"] = session
        response.set_cookie("replica", session[::-1])
        return response

    def _call(self, message, session, name, arguments, **_):
        if name == "open":
            self.pages[session] = arguments["page"]
        elif name == "click":
            self.clicks.append(self.pages[session])
            if self.dies_on_click:
                self.restart()
                self.forgetting = (200, -32000, "Session terminated")
                return _error(message, *self.forgetting)
        elif arguments.get("tab"):
            return _error(message, 200, -32602, "Invalid session: there is no such tab")
        answer = _result(message, {"content": [{"type": "text", "text": self.pages[session]}]})
        if not self.announces:
            return answer
        events = b"%bdata: %b\n\n" % (_CHANGED, answer.body)
        return Response(events, media_type="text/event-stream")


def _result(message, result):
    return JSONResponse({"jsonrpc": "2.0", "id": message["id"], "result": result})


def _error(message, status, code, text):
    error = {"code": code, "message": text}
    return JSONResponse({"jsonrpc": "2.0", "id": message.get("id"), "error": error}, status)


@contextmanager
def browser_server():
    browser = Browser()
    with serve_in_thread(browser.app) as url:
        browser.url = f"{url}/mcp"
        yield browser
