BODY = {"threadId": "t", "runId": "r", "messages": []}

ROUTES = {"POST /api/agents/{id}/ag-ui": (404, 422, BODY)}


def populate(admin, world):
    """The agent is there already."""
