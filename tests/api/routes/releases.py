from tests.api.routes import PRIVATE, resource_routes

_CASES = [{"input": "Hi", "maxSeconds": 600}]

ROUTES = {
    **resource_routes("datasets", {"name": "new", "cases": _CASES}),
    "POST /api/datasets/import": (201, 403, {"name": "other", "text": "input\nHi"}),
    "GET /api/evaluations": (200, 403),
    "POST /api/evaluations": (404, 403, {"agentId": PRIVATE, "datasetId": PRIVATE}),
    "GET /api/evaluations/{id}": (404, 403),
    "GET /api/evaluations/{id}/cases": (404, 403),
    "GET /api/evaluations/{id}/comparison": (422, 422),
    "POST /api/evaluations/{id}/cancel": (404, 403),
    "GET /api/agents/{id}/scores": (404, 403),
    "GET /api/agents/{id}/versions": (404, 403),
    "GET /api/agents/{id}/differences": (422, 422),
    "GET /api/surfaces/{id}/differences": (404, 404),
    "POST /api/agents/{id}/releases": (404, 403, {}),
    "POST /api/agents/{id}/rollback": (404, 403),
    "GET /api/agents/{id}/containers": (404, 403),
    "GET /api/agents/{id}/containers/{version}": (404, 403),
    "GET /api/agents/{id}/containers/{version}/logs": (404, 403),
    "POST /api/agents/{id}/containers/{version}/start": (404, 403),
    "POST /api/agents/{id}/containers/{version}/stop": (404, 403),
    "GET /api/releases": (200, 403),
    "GET /api/releases/{id}": (404, 403),
    "POST /api/releases/{id}/resume": (404, 403),
    "POST /api/releases/{id}/cancel": (404, 403),
}


def populate(admin, world):
    admin.post("/api/datasets", {"name": PRIVATE, "cases": _CASES})
    body = {"pipelineConfig": {"evalSuiteId": PRIVATE, "skipStages": ["behavior_check"]}}
    release = admin.post(f"/api/agents/{PRIVATE}/releases", body, wait=60)
    (evaluation, *_) = admin.items("/api/evaluations")
    world.ids |= {"releases": release["id"], "evaluations": evaluation["id"], "version": 1}
