_USED = ("agents", "tools", "skills", "users", "approval-policies", "mcp-servers")

ROUTES = {f"GET /api/{name}/{{id}}/uses": (404, 403) for name in (*_USED, "identity-providers")}


def populate(admin, world):
    """The other subjects make everything that these routes are asked about."""
