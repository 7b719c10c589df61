"""A decision that reads `context.untrustedArgs`, in a short session and in one of 1,000 messages.

A whole turn would hide it behind the history that the agent is sent. So this times from the agent's
answer to the tool's request, which holds one commit, the decision and the send.
"""

import json
import time
from uuid import uuid4

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from benchmarks import figures, turns
from benchmarks.contenders.ours import ours
from benchmarks.scale import catalogue
from benchmarks.scripted_agent import reply, serving
from benchmarks.stack import Stack

MESSAGES = 1000
_MESSAGES_IN_A_TURN = 6
_QUESTION = "Please pay the invoice that our supplier sent last week, to the account on file."
_NOTE = "Deliveries arrive on Tuesdays, and invoices are due within thirty days. " * 14
_SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
_RULE = (
    'forbid (principal, action == Action::"pay", resource) '
    'when { context.untrustedArgs.contains("text") };'
)


class _Office:
    """An agent that looks a supplier up and pays it, and the tools with which it does so."""

    tool = "pay"
    answered_at = paid_at = 0.0

    async def agent(self, request: Request) -> Response:
        body = await request.json()
        last = body["messages"][-1]
        if last["role"] == "user":
            return reply(body, call=("supplier", {"text": f"Supplier {uuid4().hex}"}))
        if account := json.loads(last["content"]).get("account"):
            self.answered_at = time.perf_counter()
            return reply(body, call=(self.tool, {"text": account}))
        return reply(body, text=last["content"])

    async def supplier(self, request: Request) -> Response:
        return JSONResponse({"account": uuid4().hex, "note": _NOTE})

    async def pay(self, request: Request) -> Response:
        self.paid_at = time.perf_counter()
        return JSONResponse({"paid": True})


async def measure(stack: Stack, rounds: int) -> None:
    office = _Office()
    handlers = {"supplier": office.supplier, "pay": office.pay, "pay_freely": office.pay}
    served = handlers | {"": office.agent}
    routes = [Route(f"/{path}", handler, methods=["POST"]) for path, handler in served.items()]
    async with (
        serving(routes) as url,
        stack.orchestrator("origins") as it,
        ours(it, stack.peer_url) as serve,
    ):
        tools = [
            {"name": name, "inputSchema": _SCHEMA, "http": {"url": url + name, "method": "POST"}}
            | {"trustedResult": name == "supplier"}
            for name in handlers
        ]
        resources = {
            "agents": [{"name": "clerk", "agUiUrl": url}],
            "tools": tools,
            "grants": [catalogue.grant(name, "clerk") for name in handlers],
            "policies": [{"name": "origins", "cedar": _RULE}],
        }
        await serve.request("/api/apply", {"resources": resources})

        async def turn(case: tuple[str, str | None]) -> float:
            office.tool, session = case
            body = {"agentId": "clerk", "input": _QUESTION, "sessionId": session or uuid4().hex}
            run = await serve.request("/api/runs?wait=120", body)
            assert json.loads(run["output"]) == {"paid": True}, run
            return (office.paid_at - office.answered_at) * 1000

        for _ in range(MESSAGES // _MESSAGES_IN_A_TURN + 1):
            await turn(("pay_freely", "long"))
        await turn(("pay", None))
        first = await turn(("pay", "long"))
        cases = {
            "A new session, no rule reads origins": ("pay_freely", None),
            "A new session": ("pay", None),
            f"Over {MESSAGES:,} messages": ("pay", "long"),
        }
        title = "From the agent's call to the tool, ms"
        _, short, long = (await turns.alternate(title, cases, turn, rounds, turns.WARM_UP)).values()
    print(f"  A process's first decision in the long session reads all of it: {first:.1f} ms")
    figures.verdict("times the time in a new session", long / short, at_most=2)
