import atexit
import socket

from tests.api.routes import PRIVATE, resource_routes

# A stream starts sending at once, so it gets a port that these tests hold and never listen on.
_held = socket.socket()
_held.bind(("127.0.0.1", 0))
atexit.register(_held.close)
BODY = {"name": "new", "url": f"http://127.0.0.1:{_held.getsockname()[1]}", "format": "otlp"}

ROUTES = {
    **resource_routes("audit-streams", BODY),
    "GET /api/audit-streams/{id}/progress": (404, 403),
    "POST /api/audit-streams/{id}/resend": (404, 403, {"fromPosition": 1}),
}


def populate(admin, world):
    admin.post("/api/audit-streams", BODY | {"name": PRIVATE})
