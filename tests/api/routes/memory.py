from tests.api.routes import PRIVATE, resource_routes

ROUTES = {
    **resource_routes("memory-settings", {"windowMessages": 100}),
    "GET /api/memory": (200, 200),
    "POST /api/memory/import": (200, 403, {"entries": [{"content": "new", "scope": "tenant"}]}),
    "POST /api/memory/erase": (200, 200, {"scope": "tenant"}),
    "DELETE /api/memory/{id}": (404, 404),
}


def populate(admin, world):
    admin.post("/api/memory-settings", {"id": PRIVATE, "groups": [PRIVATE]})
    entries = [{"content": PRIVATE, "scope": "tenant"}]
    (world.ids["memory"],) = admin.post("/api/memory/import", {"entries": entries})["ids"]
