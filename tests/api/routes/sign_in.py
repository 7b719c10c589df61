ROUTES = {"POST /api/sign-out": (204, 204), "POST /api/sign-in-links": (201, 201)}


def populate(admin, world):
    """These routes concern only their caller."""
