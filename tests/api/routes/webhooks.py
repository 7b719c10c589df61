from tests.api.routes import PRIVATE, resource_routes

ROUTES = {
    **resource_routes("webhooks", {"name": "new", "url": "http://127.0.0.1:9/"}),
    "GET /api/webhooks/{id}/deliveries": (404, 403),
    "POST /api/webhooks/{id}/test": (404, 403),
}


def populate(admin, world):
    admin.post("/api/webhooks", {"name": PRIVATE, "url": f"{world.tools.url}/{PRIVATE}"})
