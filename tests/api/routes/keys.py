from tests.api.routes import PRIVATE

ROUTES = {
    "POST /api/agents/{id}/keys": (404, 403),
    "GET /api/agents/{id}/keys": (404, 200),
    "DELETE /api/agents/{id}/keys/{key_id}": (404, 404),
}


def populate(admin, world):
    world.ids["key_id"] = admin.post(f"/api/agents/{PRIVATE}/keys", {"userId": PRIVATE})["id"]
