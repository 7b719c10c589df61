"""Every route, as a stranger, as another tenant's administrator and as a plain user.

A route that is not listed here fails the walk, so each new one is classed on purpose.
"""

import json

import pytest

from tests.support.agents import call
from tests.support.stack import Caller, submission

PUBLIC = {"GET /healthz", "GET /readyz", "GET /.well-known/jwks.json"}
PRIVATE = "private"
"""Every id and name in the tenant whose things must not leak contains this word."""

BODIES = {
    "users": {"id": "new", "roles": ["admin"]},
    "agents": {"name": "new"},
    "mcp-servers": {"name": "new", "url": "http://127.0.0.1:9/mcp"},
    "tools": {"name": "new", "mcpEndpoint": "mcp://none/new"},
    "approval-policies": {"name": "new", "approvers": {"groups": ["new"]}},
    "grants": {"toolId": "new", "agentId": "new", "permissions": ["read"]},
    "policies": {"name": "new", "cedar": "forbid (principal, action, resource);"},
}


def resource_routes(name, plain_user_reads=403):
    return {
        f"GET /api/{name}": (200, plain_user_reads),
        f"POST /api/{name}": (201, 403, BODIES[name]),
        f"GET /api/{name}/{{id}}": (404, plain_user_reads),
        f"PATCH /api/{name}/{{id}}": (404, 403, {}),
        f"DELETE /api/{name}/{{id}}": (404, 403),
    }


# What another tenant's administrator gets, what a plain user who owns nothing gets, and the body.
ROUTES = {
    **{route: case for name in BODIES for route, case in resource_routes(name).items()},
    **resource_routes("agents", plain_user_reads=200),
    "POST /api/agents/{id}/approve": (404, 403),
    "POST /api/tools/{id}/approve": (404, 403),
    "POST /api/grants/{id}/approve": (404, 403),
    "GET /api/tools/{id}/grants": (404, 403),
    "POST /api/tools/{id}/grants": (404, 403, {"agentId": "new", "permissions": ["read"]}),
    "POST /api/tools/{id}/accept-schema": (404, 403),
    "GET /api/mcp-servers/{name}/tools": (404, 403),
    "POST /api/mcp-servers/{name}/import": (404, 403),
    "POST /api/apply": (200, 403, {"resources": {"agents": []}}),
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
    "GET /api/sessions": (200, 200),
    "GET /api/sessions/{id}": (404, 404),
    "GET /api/sessions/{id}/messages": (404, 404),
    "GET /api/surfaces": (200, 200),
    "GET /api/surfaces/{id}": (404, 404),
    "POST /api/surfaces/{id}/resolve": (404, 403, submission(confirmed=True)),
    "POST /api/hitl/{id}/respond": (404, 403, submission(confirmed=True)),
    "GET /api/audit": (200, 403),
}


@pytest.fixture
def private_ids(admin, add_agent, tools):
    """One of everything, by the first segment of its routes."""
    add_agent(call(PRIVATE, {"amount": 1}), name=PRIVATE)
    admin.post("/api/mcp-servers", {"name": PRIVATE, "url": tools.url})
    admin.post("/api/tools", {"name": PRIVATE, "mcpEndpoint": f"mcp://{PRIVATE}/pay"})
    admin.post("/api/approval-policies", BODIES["approval-policies"] | {"name": PRIVATE})
    admin.policy("forbid (principal, action, resource) when { false };", PRIVATE)
    grant = admin.grant(PRIVATE, PRIVATE, requireApproval=True)
    owner = admin.user(PRIVATE)
    run = owner.run(PRIVATE, PRIVATE, sessionId=PRIVATE)
    (surface,) = owner.pending(run)
    (token,) = owner.items(f"/api/users/{PRIVATE}/tokens")
    return {
        "runs": run["id"],
        "surfaces": surface["id"],
        "hitl": surface["id"],
        "grants": grant["id"],
        "token_id": token["id"],
    }


def walk(caller, ids):
    for route, (_, _, *body) in ROUTES.items():
        method, template = route.split()
        id = ids.get(template.split("/")[2], PRIVATE)
        path = template.format(id=id, name=id, token_id=ids["token_id"])
        yield route, caller.send(method, path, *body)


def test_the_walk_knows_every_route(operator):
    paths = operator.get("/openapi.json")["paths"]

    served = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}

    assert served == PUBLIC | set(ROUTES)


@pytest.mark.parametrize("token", [None, "ao_unknown"])
def test_without_a_valid_token_only_the_public_routes_answer(operator, private_ids, token):
    stranger = Caller(operator.http, token)

    for route, response in walk(stranger, private_ids):
        assert (response.status_code, response.json()["code"]) == (401, "unauthenticated"), route
        assert response.headers["content-type"] == "application/problem+json"
    for route in PUBLIC:
        assert stranger.send(*route.split()).status_code == 200


def test_another_tenant_sees_and_changes_nothing(operator, admin, private_ids):
    before = admin.audit()

    for route, response in walk(operator.tenant(), private_ids):
        assert response.status_code == ROUTES[route][0], (route, response.text)
        assert not response.is_success or PRIVATE not in response.text, route

    assert admin.audit() == before


def test_a_plain_user_sees_nothing_of_others_and_changes_nothing(admin, user, private_ids):
    before = admin.audit()

    for route, response in walk(user, private_ids):
        assert response.status_code == ROUTES[route][1], (route, response.text)
        if response.is_success and not route.startswith("GET /api/agents"):
            assert PRIVATE not in response.text, route

    assert "agUiUrl" not in json.dumps(user.get("/api/agents"))
    assert admin.audit() == before
