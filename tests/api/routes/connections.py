ROUTES = {
    "POST /api/mcp-servers/{name}/connect": (404, 422),
    "GET /api/connections": (200, 200),
    "GET /api/connections/servers": (200, 200),
    "DELETE /api/connections/{id}": (404, 404),
}


def populate(admin, world):
    """A connection needs a provider, so `test_connections.py` checks who can see one."""
