# These take only an agent key. tests/api/test_caller_calls.py tries those of others.
ROUTES = {
    "POST /api/calls": (401, 401),
    "POST /api/calls/messages": (401, 401),
    "POST /api/calls/result": (401, 401),
    "GET /api/calls/{id}": (401, 401),
    "POST /api/calls/{id}/result": (401, 401),
    "POST /api/calls/{id}/resume": (401, 401),
    "POST /api/calls/{id}/cancel": (401, 401),
}


def populate(admin, world):
    pass
