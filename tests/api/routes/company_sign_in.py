from tests.api.routes import PRIVATE, resource_routes

PROVIDER = {"name": "new", "issuer": "http://127.0.0.1:9", "clientId": "new"}

ROUTES = resource_routes("identity-providers", PROVIDER)


def populate(admin, world):
    admin.post("/api/identity-providers", PROVIDER | {"name": PRIVATE})
