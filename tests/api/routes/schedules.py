from tests.api.routes import PRIVATE, resource_routes

BODY = {"name": "new", "agentId": PRIVATE, "input": "Go", "cron": "@yearly"}

ROUTES = {
    **resource_routes("schedules", BODY),
    "GET /api/schedules": (200, 200),
    "POST /api/schedules": (422, 403, BODY | {"userId": "admin"}),
    "GET /api/schedules/{id}": (404, 404),
    "PATCH /api/schedules/{id}": (404, 404, {}),
    "DELETE /api/schedules/{id}": (404, 404),
}


def populate(admin, world):
    admin.post("/api/schedules", BODY | {"name": PRIVATE, "paused": True})
