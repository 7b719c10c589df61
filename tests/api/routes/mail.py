from tests.api.routes import PRIVATE, resource_routes

BODY = {"name": "new", "host": "127.0.0.1", "port": 9, "sender": "approvals@example.com"}

ROUTES = {
    **resource_routes("mail-servers", BODY),
    "GET /api/mail-servers/{id}/deliveries": (404, 403),
    "POST /api/mail-servers/{id}/test": (404, 403),
}


def populate(admin, world):
    admin.post("/api/mail-servers", BODY | {"name": PRIVATE})
