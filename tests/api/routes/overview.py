ROUTES = {"GET /api/overview": (200, 403), "GET /api/overview/approvals": (200, 403)}


def populate(admin, world):
    """The run that `base` makes is counted."""
