from tests.api.routes import PRIVATE, resource_routes
from tests.support.agents import call
from tests.support.stack import submission

BODIES = {
    "users": {"id": "new", "roles": ["admin"]},
    "agents": {"name": "new"},
    "mcp-servers": {"name": "new", "url": "http://127.0.0.1:9/mcp"},
    "tools": {"name": "new", "mcpEndpoint": "mcp://none/new"},
    "approval-policies": {"name": "new", "approvers": {"groups": ["new"]}},
    "grants": {"toolId": "new", "agentId": "new", "permissions": ["read"]},
    "policies": {"name": "new", "cedar": "forbid (principal, action, resource);"},
}


_FUNCTION = {"name": "own", "inputSchema": {"type": "object"}}

ROUTES = {
    **{
        route: case
        for name in BODIES
        for route, case in resource_routes(name, BODIES[name]).items()
    },
    **resource_routes("agents", BODIES["agents"], plain_user_reads=200),
    "POST /api/agents/{id}/approve": (404, 403),
    "POST /api/tools/{id}/approve": (404, 403),
    "POST /api/grants/{id}/approve": (404, 403),
    "GET /api/tools/{id}/grants": (404, 403),
    "POST /api/tools/{id}/grants": (404, 403, {"agentId": "new", "permissions": ["read"]}),
    "POST /api/tools/{id}/accept-schema": (404, 403),
    "GET /api/mcp-servers/{name}/tools": (404, 403),
    "POST /api/mcp-servers/{name}/import": (404, 403),
    "POST /api/functions": (200, 403, {"agent": "new", "functions": [_FUNCTION]}),
    "POST /api/apply": (200, 403, {"resources": {"agents": []}}),
    "GET /api/export": (200, 403),
    "GET /api/me": (200, 200),
    "GET /api/tenants": (403, 403),
    "POST /api/tenants": (403, 403, {"id": "new"}),
    "GET /api/users/{id}/tokens": (404, 403),
    "POST /api/users/{id}/tokens": (404, 403),
    "DELETE /api/users/{id}/tokens/{token_id}": (404, 403),
    "GET /api/runs": (200, 200),
    "POST /api/runs": (404, 404, {"agentId": PRIVATE, "input": "x", "sessionId": PRIVATE}),
    "GET /api/runs/{id}": (404, 404),
    "GET /api/runs/{id}/events": (404, 404),
    "POST /api/runs/{id}/cancel": (404, 404),
    "POST /api/runs/{id}/pause": (404, 404),
    "POST /api/runs/{id}/resume": (404, 404),
    "POST /api/runs/{id}/retry": (404, 404),
    "GET /api/sessions": (200, 200),
    "GET /api/sessions/{id}": (404, 404),
    "GET /api/sessions/{id}/messages": (404, 404),
    "GET /api/surfaces": (200, 200),
    "GET /api/surfaces/{id}": (404, 404),
    "POST /api/surfaces/{id}/resolve": (404, 403, submission(confirmed=True)),
    "POST /api/hitl/{id}/respond": (404, 403, submission(confirmed=True)),
    "GET /api/audit": (200, 403),
}


def populate(admin, world):
    declare = call(PRIVATE, {"amount": 1})
    world.add_agent(lambda body: declare if len(body["messages"]) == 1 else [], name=PRIVATE)
    admin.post("/api/mcp-servers", {"name": PRIVATE, "url": world.tools.url})
    admin.post("/api/tools", {"name": PRIVATE, "mcpEndpoint": f"mcp://{PRIVATE}/pay"})
    admin.post("/api/approval-policies", BODIES["approval-policies"] | {"name": PRIVATE})
    admin.policy("forbid (principal, action, resource) when { false };", PRIVATE)
    grant = admin.grant(PRIVATE, PRIVATE, requireApproval=True)
    world.owner = admin.user(PRIVATE)
    world.run = world.owner.run(PRIVATE, PRIVATE, sessionId=PRIVATE)
    (surface,) = world.owner.pending(world.run)
    (token,) = world.owner.items(f"/api/users/{PRIVATE}/tokens")
    world.ids |= {"runs": world.run["id"], "grants": grant["id"], "token_id": token["id"]}
    world.ids |= {"surfaces": surface["id"], "hitl": surface["id"]}
