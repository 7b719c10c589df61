from tests.api.routes import PRIVATE
from tests.support.artifacts import upload

ROUTES = {
    "POST /api/artifacts": (201, 201, {}),
    "GET /api/artifacts": (200, 200),
    "GET /api/artifacts/{id}": (404, 404),
    "GET /api/artifacts/{id}/content": (404, 404),
    "POST /api/artifacts/{id}/link": (404, 404),
    "DELETE /api/artifacts/{id}": (404, 404),
}


def populate(admin, world):
    world.ids["artifacts"] = upload(admin, PRIVATE.encode(), filename=PRIVATE)["id"]
