ROUTES = {
    "GET /api/audit/export": (200, 403),
    "GET /api/audit/chain": (200, 403),
}


def populate(admin, world):
    """Everything that the other subjects make is audited."""
