ROUTES = {
    "GET /api/runs/{id}/trace": (404, 404),
    "GET /api/runs/{id}/calls": (404, 404),
    "GET /api/runs/{id}/calls/{call_id}/content": (404, 404),
}


def populate(admin, world):
    """The run that `base` makes has a trace."""
