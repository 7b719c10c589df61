from tests.support.stack import submission

ROUTES = {
    "POST /api/surfaces/resolve": (200, 200, {"ids": ["unknown"], **submission(confirmed=True)}),
    "GET /api/inbox/history": (200, 200),
    "GET /api/inbox/selection": (200, 200),
    "GET /api/inbox": (200, 200),
    "GET /api/inbox/count": (200, 200),
    "GET /api/surfaces/{id}/briefing": (404, 404),
}


def populate(admin, world):
    """The base has made a surface."""
