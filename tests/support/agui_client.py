"""Talking to the AG-UI endpoint: through the official client, or by hand."""

import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from uuid import uuid4

from tests.support.node import NODE_MODULES, node


def said(text, **fields):
    return {"id": uuid4().hex, "role": "user", "content": text, **fields}


def returned(content, call_id="call_1", **fields):
    return said(content, role="tool", toolCallId=call_id, **fields)


def resolved(interrupt, payload=None):
    entry = {"interruptId": interrupt["id"], "status": "resolved"}
    return entry if payload is None else entry | {"payload": payload}


def cancelled(interrupt):
    return {"interruptId": interrupt["id"], "status": "cancelled"}


@dataclass
class Turn:
    events: list
    messages: list = None
    state: dict = None

    @property
    def last(self):
        return self.events[-1]

    @property
    def interrupts(self):
        return self.last["outcome"]["interrupts"]

    @property
    def text(self):
        return "".join(event["delta"] for event in self.of_type("TEXT_MESSAGE_CONTENT"))

    @property
    def session(self):
        return {"sessionId": self.events[0]["metadata"]["sessionId"]}

    def of_type(self, *types):
        return [event for event in self.events if event["type"] in types]


@contextmanager
def official_client(caller, thread="thread"):
    """Gives a function that takes a turn. The client must find no fault with the stream."""
    url = f"{caller.url}/api/agents/agent/ag-ui"
    config = json.dumps({"url": url, "headers": caller.headers, "threadId": thread})
    command = [node(), NODE_MODULES.parent / "agui_client.mjs", config]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, encoding="utf-8", **pipes) as process:

        def turn(*add, **parameters):
            print(json.dumps({"add": add, **parameters}), file=process.stdin, flush=True)
            result = json.loads(process.stdout.readline())
            assert result.pop("warnings") == []
            assert result["events"][-1]["type"] in ("RUN_FINISHED", "RUN_ERROR")
            return Turn(**result)

        try:
            yield turn
        finally:
            process.kill()


def by_hand(caller, *messages, expect=200, **fields):
    body = {"threadId": "thread", "runId": uuid4().hex, "protocolVersion": "1.0", **fields}
    response = caller.send("POST", "/api/agents/agent/ag-ui", body | {"messages": messages})
    assert response.status_code == expect, response.text
    if expect != 200:
        return response.json()
    lines = response.text.split("\n")
    return Turn([json.loads(line[5:]) for line in lines if line.startswith("data:")])
