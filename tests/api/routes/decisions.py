from tests.api.routes import PRIVATE, resource_routes

ROUTES = {
    **resource_routes("stops", {"tenant": True}),
    "POST /api/decisions/explain": (404, 403, {"agentId": PRIVATE, "tool": PRIVATE}),
    "GET /api/decisions/{id}": (404, 403),
    "POST /api/policies/replay": (200, 403, {"cedar": "forbid (principal, action, resource);"}),
    "GET /api/standing-approvals": (200, 200),
    "DELETE /api/standing-approvals/{id}": (404, 404),
}


def populate(admin, world):
    rules = {"approvers": {"users": ["admin"]}, "allowStanding": True}
    admin.post("/api/approval-policies", {"name": f"{PRIVATE} standing", **rules})
    admin.patch(
        f"/api/grants/{world.ids['grants']}",
        {"conditions": {"approvalPolicy": f"{PRIVATE} standing"}},
    )
    run = world.owner.run(PRIVATE, PRIVATE)
    (surface,) = admin.pending(run)
    admin.approve(surface, standing=True)
    world.owner.wait(run)
    admin.post("/api/stops", {"id": PRIVATE, "agentId": PRIVATE})
    world.ids["standing-approvals"] = surface["id"]
    world.ids["decisions"] = admin.audit(world.run, type="tool:decision")[0]["id"]
