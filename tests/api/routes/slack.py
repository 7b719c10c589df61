from tests.api.routes import PRIVATE, resource_routes

_APP = {
    "name": "new",
    "workspaceId": "T001",
    "botToken": "xoxb-none",
    "signingSecret": "none",
    "linkByEmail": False,
    "apiUrl": "http://127.0.0.1:9/api",
}

ROUTES = {
    **resource_routes("slack-apps", _APP),
    "GET /api/slack-apps/{id}/deliveries": (404, 403),
    "POST /api/slack-apps/{id}/test": (404, 403),
}


def populate(admin, world):
    admin.post("/api/slack-apps", _APP | {"name": PRIVATE})
