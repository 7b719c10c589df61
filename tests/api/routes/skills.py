from tests.api.routes import PRIVATE, resource_routes

ROUTES = {
    **resource_routes("skills", {"name": "new", "instructions": "Hi", "visibility": "tenant"}),
    "POST /api/skills/{id}/approve": (404, 403),
    "GET /api/skills/{id}/versions": (404, 403),
    **resource_routes("skill-assignments", {"agentId": "new", "skillId": "new"}),
    "POST /api/skill-assignments/{id}/approve": (404, 403),
    "GET /api/agents/{id}/skills": (404, 403),
    "POST /api/agents/{id}/skills": (404, 403, {"skillId": "new"}),
}


def populate(admin, world):
    admin.post("/api/skills", {"name": PRIVATE, "instructions": PRIVATE, "visibility": "tenant"})
    admin.post(f"/api/agents/{PRIVATE}/skills", {"id": PRIVATE, "skillId": PRIVATE})
