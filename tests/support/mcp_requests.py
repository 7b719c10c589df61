"""Using /mcp message by message, to hang up and to cancel at a chosen moment."""

import json
from contextlib import contextmanager

from tests.operations.retention.conftest import until
from tests.support.mcp_callers import bearer

HANDSHAKE, STATELESS = VERSIONS = ["2025-11-25", "2026-07-28"]


class RawClient:
    def __init__(self, http, key, version=HANDSHAKE, *, session=True):
        self.http = http
        self._headers = bearer(key) | {"Accept": "application/json, text/event-stream"}
        self._meta = {}
        if version == STATELESS:
            self._meta = {
                "io.modelcontextprotocol/protocolVersion": version,
                "io.modelcontextprotocol/clientCapabilities": {},
            }
        elif session:
            client = {"name": "test", "version": "1"}
            params = {"protocolVersion": version, "capabilities": {}, "clientInfo": client}
            answer = self.http.post("/mcp", **self._message("initialize", params, id=0))
            if "mcp-session-id" in answer.headers:
                self._headers["Mcp-Session-Id"] = answer.headers["mcp-session-id"]
        self._headers["Mcp-Protocol-Version"] = version

    def _message(self, method, params, **id):
        named = {"Mcp-Name": params["name"]} if "name" in params else {}
        return {
            "json": {"jsonrpc": "2.0", "method": method, "params": params, **id},
            "headers": self._headers | {"Mcp-Method": method} | named,
        }

    @contextmanager
    def calling(self, tool, arguments, id=1, **meta):
        """The messages of the response. Leaving hangs up."""
        meta = self._meta | {"progressToken": "p"} | {f"orchestrator/{k}": meta[k] for k in meta}
        params = {"name": tool, "arguments": arguments, "_meta": meta}
        with self.http.stream("POST", "/mcp", **self._message("tools/call", params, id=id)) as got:
            assert got.status_code == 200, got.read()
            yield _messages_of(got)

    @contextmanager
    def listening(self):
        """The methods of the notifications that come outside any call."""
        verb, request = "GET", {"headers": self._headers}
        if self._meta:
            lists = dict.fromkeys(("toolsListChanged", "promptsListChanged"), True)
            params = {"notifications": lists, "_meta": self._meta}
            verb, request = "POST", self._message("subscriptions/listen", params, id=1)
        with self.http.stream(verb, "/mcp", **request) as got:
            assert got.status_code == 200, got.read()
            methods = (message["method"] for message in _messages_of(got) if "method" in message)
            if self._meta:
                assert next(methods) == "notifications/subscriptions/acknowledged"
            yield methods

    @contextmanager
    def notifications(self):
        with self.http.stream("GET", "/mcp", headers=self._headers) as got:
            yield _messages_of(got)

    def ask(self, method, params):
        answer = self.http.post("/mcp", **self._message(method, params, id=1))
        return result_in(_messages_of(answer))

    def call(self, tool, arguments, id=99, **meta):
        with self.calling(tool, arguments, id, **meta) as messages:
            return result_in(messages)

    def cancel(self, id=1):
        message = self._message("notifications/cancelled", {"requestId": id})
        assert self.http.post("/mcp", **message).status_code == 202


def _messages_of(response):
    lines = (line.removeprefix("data: ") for line in response.iter_lines())
    return (json.loads(line) for line in lines if line.startswith("{"))


def result_in(messages):
    (result,) = (message["result"] for message in messages if "id" in message)
    return result


def error_in(result):
    assert result["isError"], result
    return json.loads(result["content"][0]["text"])["error"]


def surface_in(messages):
    """The one that a progress notification links to."""
    news = (message["params"]["message"] for message in messages)
    return {"id": next(text for text in news if "/surfaces/" in text).rpartition("/")[2]}


def abandoned_surface(reader, client, tool, arguments):
    """Hangs up on a call that waits for approval. Returns its surface once that says so."""
    with client.calling(tool, arguments) as messages:
        path = f"/api/surfaces/{surface_in(messages)['id']}"
        assert reader.get(path)["clientGoneAt"] is None
    until(lambda: reader.get(path)["clientGoneAt"])
    return reader.get(path)
