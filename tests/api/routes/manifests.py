from tests.api.routes import PRIVATE

_PAST = {"id": "new", "agentId": PRIVATE, "messages": [{"role": "user", "content": "Hi"}]}

ROUTES = {
    "POST /api/agents/import": (201, 403, {"agents": [{"manifest": "{id: b, kind: approval}"}]}),
    "POST /api/sessions/import": (422, 403, {"sessions": [_PAST]}),
    "POST /api/sessions/{id}/keep": (404, 404, {"runId": PRIVATE}),
}


def populate(admin, world):
    pass
