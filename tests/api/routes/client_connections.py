from tests.api.routes import PRIVATE
from tests.support.oauth_client import OAuthClient

ROUTES = {
    "GET /api/consents/{id}": (404, 404),
    "POST /api/consents/{id}": (404, 404, {"allow": True}),
    "GET /api/client-connections": (200, 200),
    "DELETE /api/client-connections/{id}": (404, 404),
}


def populate(admin, world):
    admin.post("/api/agents", {"name": f"{PRIVATE}-open", "allowedUsers": {"users": [PRIVATE]}})
    OAuthClient(admin, f"{PRIVATE}-open", client_name=PRIVATE).connect(world.owner)
    (connection,) = admin.items("/api/client-connections")
    world.ids["client-connections"] = connection["id"]
