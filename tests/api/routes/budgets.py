from tests.api.routes import PRIVATE, resource_routes

PRICE = {"model": "new", "inputUsd": 1, "outputUsd": 1}
BUDGET = {"name": "new", "period": "day", "maxTokens": 10**9}

ROUTES = {
    **resource_routes("prices", PRICE),
    **resource_routes("budgets", BUDGET),
    "GET /api/usage": (200, 403),
}


def populate(admin, world):
    admin.post("/api/prices", PRICE | {"model": PRIVATE})
    admin.post("/api/budgets", BUDGET | {"name": PRIVATE})
