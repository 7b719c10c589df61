ROUTES = {"DELETE /api/users/{id}/content": (200, 403)}


def populate(admin, world):
    """The user and the run of `base` are what must stay."""
