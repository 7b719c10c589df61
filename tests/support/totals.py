"""A daily limit on `pay`, and agents that make the calls which their user lists."""

import json

from tests.support.agents import calls, echo_results
from tests.support.stack import error_of

PAID = {"name": "paid", "tools": ["pay"], "sum": "amount", "per": ["args.to"]}
PAID |= {"windowSeconds": 86_400}


def obey(body):
    last = body["messages"][-1]
    return calls(*json.loads(last["content"])) if last["role"] == "user" else echo_results


def over(limit, tool="pay"):
    return (
        f'forbid (principal, action == Action::"{tool}", resource) '
        f'when {{ context.totals.paid.greaterThan(decimal("{limit}.0")) }};'
    )


def ask(user, *wanted, **options):
    return user.run(json.dumps(wanted), **options)


def outcome(user, *wanted, **options):
    """Makes the calls in one run, and returns the last one's error code, or "ok"."""
    last = user.messages(ask(user, *wanted, **options), "tool")[-1]
    return error_of(last) if "error" in last else "ok"


def pay(amount, to="acme"):
    return "pay", {"amount": amount, "to": to}


def recorded(admin, to="acme", agent="agent"):
    """The total `paid`, as a payment of nothing would read it."""
    asked = {"agentId": agent, "tool": "pay", "arguments": pay(0, to)[1]}
    return float(admin.post("/api/decisions/explain", asked)["facts"]["totals"]["paid"])
