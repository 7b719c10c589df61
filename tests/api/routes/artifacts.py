from tests.api.routes import PRIVATE
from tests.support.artifacts import upload

ROUTES = {
    # A form is refused. An upload that succeeded would be a change, though only of their own.
    "POST /api/artifacts": (422, 422, {}, {"Content-Type": "multipart/form-data"}),
    "POST /api/artifacts/check": (204, 204, {"sizeBytes": 1}),
    "GET /api/artifacts": (200, 200),
    "GET /api/artifacts/{id}": (404, 404),
    "GET /api/artifacts/{id}/content": (404, 404),
    "POST /api/artifacts/{id}/link": (404, 404),
    "DELETE /api/artifacts/{id}": (404, 404),
}


def populate(admin, world):
    world.ids["artifacts"] = upload(admin, PRIVATE.encode(), filename=PRIVATE)["id"]
