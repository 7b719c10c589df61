"""A large configuration, in which no two tools are alike."""

from typing import Any

_TYPES = ("string", "integer", "number", "boolean")
RULE = 'forbid (principal, action == Action::"%s", resource) when { context.args.text == "%s" };'


def tool(name: str, number: int) -> dict[str, Any]:
    fields = {f"field_{number}_{n}": {"type": _TYPES[n % 4]} for n in range(number % 7)}
    return {
        "name": name,
        "mcpEndpoint": f"mcp://instant/{name}",
        "description": f"Looks up the records of kind {number}, and changes them.",
        "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}} | fields},
    }


def grant(name: str, agent: str = "agent") -> dict[str, Any]:
    return {"toolId": name, "agentId": agent, "permissions": ["read", "execute", "write"]}


def resources(count: int, prefix: str = "tool") -> dict[str, Any]:
    """Each tool is granted, and every tenth has a policy."""
    names = [f"{prefix}_{number}" for number in range(count)]
    return {
        "tools": [tool(name, number) for number, name in enumerate(names)],
        "grants": [grant(name) for name in names],
        "policies": [{"name": name, "cedar": RULE % (name, "")} for name in names[::10]],
    }
