ROUTES = {
    "GET /api/inbox": (200, 200),
    "GET /api/inbox/count": (200, 200),
    "GET /api/surfaces/{id}/briefing": (404, 404),
}


def populate(admin, world):
    """The base has made a surface."""
