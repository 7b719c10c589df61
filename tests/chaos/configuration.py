"""The users, agents, tools and rules that the plan's runs need."""

from tests.chaos import plan
from tests.chaos.provider import PROTECTED_PATH
from tests.chaos.witness import SCHEMA

# An answer `run` that a fault swallowed holds its call up for this long.
REPORT_SECONDS = 10


def add_parties(admin, agent_url, tools_url):
    """Returns everybody's token."""
    tokens = {name: admin.user(name).token for name in ("requester", *plan.APPROVERS)}
    for name in ("agent", "helper"):
        admin.post("/api/agents", {"name": name, "agUiUrl": agent_url})
    admin.post("/api/agents/agent/delegates", {"agentId": "helper"})
    admin.post("/api/mcp-servers", {"name": "tools", "url": f"{tools_url}/mcp"})
    protected = {"name": "protected", "url": f"{tools_url}{PROTECTED_PATH}"}
    admin.post("/api/mcp-servers", protected | {"auth": {"type": "oauth", "per": "tenant"}})
    key = admin.post("/api/agents/agent/keys", {"userId": "requester"})["token"]
    return tokens | {"admin": admin.token, "key": key}


def add_tools(admin, tools_url):
    both = {"approvers": {"users": plan.APPROVERS}, "quorum": 2, "allowEdit": True}
    admin.post("/api/approval-policies", {"name": "both", **both})
    admin.post("/api/credentials", {"key": "SIGNING_KEY", "value": "a key for callbacks"})
    for name, tool in plan.TOOLS.items():
        if tool.executor != "client":
            admin.post("/api/tools", {"name": name, **_definition(name, tool, tools_url)})
            admin.grant(name)
    admin.grant("hand_over", "helper")
    admin.post(
        "/api/totals",
        {"name": "spent", "tools": ["spend"], "sum": "amount", "per": ["args.account"]},
    )
    for name, tool in plan.TOOLS.items():
        admin.policy("\n".join(_rules(name, tool)), name)


def _definition(name, tool, tools_url):
    write = {"category": "write", "idempotent": tool.is_idempotent, "timeoutSeconds": 300}
    request = {"method": "POST", "url": f"{tools_url}/http/{name}"}
    match tool.executor:
        case "memory":
            return {"mcpEndpoint": f"mcp://orchestrator/{name}"}
        case "caller":
            return write | {
                "runsIn": "caller",
                "inputSchema": SCHEMA,
                "timeoutSeconds": REPORT_SECONDS,
            }
        case "HTTP":
            request["body"] = {field: f"{{{{{field}}}}}" for field in SCHEMA["properties"]}
            return write | {"http": request, "inputSchema": SCHEMA}
        case "callback":
            request["callback"] = {"name": name, "secret": "SIGNING_KEY"}
            return write | {"http": request, "inputSchema": SCHEMA}
        case "MCP with OAuth":
            return write | {"mcpEndpoint": f"mcp://protected/{name}"}
    return write | {"mcpEndpoint": f"mcp://tools/{name}"}


def _rules(name, tool):
    scope = f'action == Action::"{name}", resource'
    if tool.executor == "client":
        scope = f'action, resource == Tool::"client:{name}"'

    def forbid(condition):
        return f"forbid (principal, {scope}) when {{ {condition} }};"

    if tool.executor == "memory":
        return [forbid('context.args.content == "denied"')]
    if "limited" in tool.fates:
        return [forbid(f'context.totals.spent.greaterThan(decimal("{plan.TOTAL_LIMIT}.0"))')]
    ask = f'@approval("both") {forbid(f"context.args.amount > {plan.FREE_UP_TO}")}'
    return [ask, forbid(f"context.args.amount > {plan.DENIED_ABOVE}")]
