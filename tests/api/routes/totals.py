from tests.api.routes import PRIVATE, resource_routes

ROUTES = resource_routes("totals", {"name": "new", "tools": ["invoke_agent"]})


def populate(admin, world):
    admin.post("/api/totals", {"name": PRIVATE, "tools": ["invoke_agent"]})
