ROUTES = {
    "GET /a2a/{agent_id}/.well-known/agent-card.json": (404, 200),
    "GET /a2a/{agent_id}/.well-known/agent.json": (404, 200),
    "POST /a2a/{agent_id}": (404, 200, {"jsonrpc": "2.0", "id": 1, "method": "ListTasks"}),
}


def populate(admin, world):
    """Every user may know of the tenant's agents, so this one's name is no secret."""
    admin.post("/api/agents", {"name": "known"})
    world.ids["{agent_id}"] = "known"
