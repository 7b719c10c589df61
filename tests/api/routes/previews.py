ROUTES = {"POST /api/surfaces/{id}/preview": (404, 403)}


def populate(admin, world):
    """The base has made a surface."""
