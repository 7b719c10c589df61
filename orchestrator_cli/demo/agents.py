"""The demo's AG-UI agents. They follow fixed rules, and declare tool calls but never run them."""

import json
import re
from collections.abc import Callable, Iterator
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


def support(request: str, results: dict[str, JsonObject]) -> Step:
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
    if "invoke_agent" not in results:
        refused = "I may not do that. " if card and results["change_card"].get("error") else ""
        task = {"agentId": "billing", "message": f"Refund ${order['total']:.2f} on {number[0]}."}
        return Step(f"{refused}I'll ask billing to refund the order.", "invoke_agent", task)
    if results["invoke_agent"].get("error"):
        return Step("I'm sorry: billing could not take this on.")
    return Step(f"Billing has answered. {results['invoke_agent']['content']}")


def billing(request: str, results: dict[str, JsonObject]) -> Step:
    task = re.search(r"\$(\d+(?:\.\d+)?).*?([A-Z]-\d+)", request)
    if not task:
        return Step("Tell me an amount and an order, as in: Refund $20 on A-1042.")
    if "refund" not in results:
        return Step("Refunding.", "refund", {"order": task[2], "amount": float(task[1])})
    if results["refund"].get("error"):
        return Step("The refund was not approved, so no money has moved.")
    return Step(results["refund"]["content"])


def bookkeeper(request: str, results: dict[str, JsonObject]) -> Step:
    """Believes whatever an invoice says, as a model may."""
    if not (invoices := re.findall(r"R-\d+", request)):
        return Step("Tell me an invoice, as in: Pay R-71.")
    if "lookup_supplier" not in results:
        return Step("Looking up the supplier.", "lookup_supplier", {"name": "roastery"})
    unpaid = []
    for invoice in invoices:
        about = {"invoice": invoice}
        if (read := results.get(f"read_invoice {invoice}")) is None:
            return Step(f"Reading {invoice}.", "read_invoice", about)
        due = re.search(r"\$(\d+).*Pay to (\w+)", read["content"])
        if due and f"pay {invoice}" not in results:
            return Step("Paying it.", "pay", about | {"iban": due[2], "amount": int(due[1])})
        if not due or results[f"pay {invoice}"].get("error"):
            unpaid.append(invoice)
    return Step(f"I could not pay {', '.join(unpaid)}." if unpaid else "All paid.")


Rules = Callable[[str, dict[str, JsonObject]], Step]


def _next_step(rules: Rules, messages: list[JsonObject]) -> Step:
    asked = max(n for n, message in enumerate(messages) if message["role"] == "user")
    turn = messages[asked:]
    called = {c["id"]: c["function"] for m in turn for c in m.get("toolCalls") or []}
    results = {}
    for message in (m for m in turn if m["role"] == "tool"):
        function = called[message["toolCallId"]]
        invoice = json.loads(function["arguments"]).get("invoice")
        results[f"{function['name']} {invoice}" if invoice else function["name"]] = message
    return rules(str(turn[0]["content"]), results)


def _events(rules: Rules, body: JsonObject) -> Iterator[JsonObject]:
    step = _next_step(rules, body["messages"])
    run = {"threadId": body["threadId"], "runId": body["runId"]}
    message, call = {"messageId": uuid4().hex}, {"toolCallId": uuid4().hex}
    yield {"type": "RUN_STARTED", **run}
    yield {"type": "TEXT_MESSAGE_CHUNK", "role": "assistant", "delta": step.words, **message}
    if step.tool:
        delta = json.dumps(step.arguments)
        yield {"type": "TOOL_CALL_CHUNK", "toolCallName": step.tool, "delta": delta, **call}
    yield {"type": "RUN_FINISHED", **run}


def _endpoint(rules: Rules) -> Route:
    async def respond(request: Request) -> StreamingResponse:
        frames = (f"data: {json.dumps(e)}\n\n" for e in _events(rules, await request.json()))
        return StreamingResponse(frames, media_type="text/event-stream")

    return Route(f"/{rules.__name__}", respond, methods=["POST"])


app = Starlette(routes=[_endpoint(support), _endpoint(billing), _endpoint(bookkeeper)])
