from tests.api.routes import PRIVATE, resource_routes

ROUTES = {
    **resource_routes("delegates", {"callerId": "new", "agentId": "other"}),
    "POST /api/delegates": (422, 403, {"callerId": "new", "agentId": PRIVATE}),
    "POST /api/delegates/{id}/approve": (404, 403),
    "GET /api/agents/{id}/delegates": (404, 403),
    "POST /api/agents/{id}/delegates": (404, 403, {"agentId": "new"}),
}


def populate(admin, world):
    admin.post("/api/agents", {"name": f"{PRIVATE}-helper"})
    admin.post(f"/api/agents/{PRIVATE}/delegates", {"id": PRIVATE, "agentId": f"{PRIVATE}-helper"})
