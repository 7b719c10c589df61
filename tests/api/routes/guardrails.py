from tests.api.routes import PRIVATE, resource_routes

ROUTES = resource_routes("guardrails", {"name": "new", "detector": "secrets"})


def populate(admin, world):
    admin.post("/api/guardrails", {"name": PRIVATE, "detector": "secrets", "action": "log"})
