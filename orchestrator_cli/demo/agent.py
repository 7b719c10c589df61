"""An AG-UI agent that follows rules where a model would think. It only ever declares calls."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from uuid import uuid4

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.routing import Route

from orchestrator.domain.json import JsonObject


@dataclass
class Step:
    words: str
    tool: str | None = None
    arguments: JsonObject = field(default_factory=dict)


def next_step(messages: list[JsonObject]) -> Step:
    request = next(m["content"] for m in messages if m["role"] == "user")
    called = {c["id"]: c["function"]["name"] for m in messages for c in m.get("toolCalls") or []}
    results = {called[m["toolCallId"]]: m for m in messages if m["role"] == "tool"}
    number, card = re.search(r"[A-Z]-\d+", request), re.search(r"card\D*(\d{4})", request)
    if not number:
        return Step("Which order is this about?")
    about = {"order": number[0]}
    if "lookup_order" not in results:
        return Step("I'm sorry to hear that. Let me find the order.", "lookup_order", about)
    if results["lookup_order"].get("error"):
        return Step(f"I could not find the order {number[0]}.")
    order = json.loads(results["lookup_order"]["content"])
    if card and "change_card" not in results:
        words = f"Found your {order['item']}. First I'll switch it to your other card."
        return Step(words, "change_card", about | {"card": card[1]})
    if "refund" not in results:
        refused = card and results["change_card"].get("error")
        words = "I may not do that, so I'll refund the card you paid with." if refused else "Done."
        return Step(words, "refund", about | {"amount": order["total"]})
    if results["refund"].get("error"):
        return Step("I'm sorry: the refund was not approved, so no money has moved.")
    return Step(f"Your refund is on its way. {results['refund']['content']}")


def _events(body: JsonObject) -> Iterator[JsonObject]:
    step = next_step(body["messages"])
    run = {"threadId": body["threadId"], "runId": body["runId"]}
    message, call = {"messageId": uuid4().hex}, {"toolCallId": uuid4().hex}
    yield {"type": "RUN_STARTED", **run}
    yield {"type": "TEXT_MESSAGE_CHUNK", "role": "assistant", "delta": step.words, **message}
    if step.tool:
        delta = json.dumps(step.arguments)
        yield {"type": "TOOL_CALL_CHUNK", "toolCallName": step.tool, "delta": delta, **call}
    yield {"type": "RUN_FINISHED", **run}


async def _respond(request: Request) -> StreamingResponse:
    frames = (f"data: {json.dumps(event)}\n\n" for event in _events(await request.json()))
    return StreamingResponse(frames, media_type="text/event-stream")


app = Starlette(routes=[Route("/", _respond, methods=["POST"])])
