from tests.api.routes import PRIVATE, resource_routes

ROUTES = {
    **resource_routes("credentials", {"key": "new", "value": "a new secret"}),
    "GET /api/credentials": (200, 200),
    "GET /api/credentials/{id}": (404, 404),
    "PATCH /api/credentials/{id}": (404, 404, {}),
    "DELETE /api/credentials/{id}": (404, 404),
    "GET /api/credentials/resolve-preview": (422, 422),
}


def populate(admin, world):
    admin.post("/api/credentials", {"key": PRIVATE, "value": PRIVATE})
