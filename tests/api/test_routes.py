"""Every route, as a stranger, as another tenant's administrator and as a plain user.

A route that is not listed under `routes/` fails the walk, so each new one is classed on purpose.
"""

import json
import re
from importlib import import_module
from pkgutil import iter_modules
from types import SimpleNamespace

import pytest

from tests.api import routes
from tests.api.routes import PRIVATE
from tests.support.openapi import COMMITTED
from tests.support.stack import Caller

PUBLIC = {
    "GET /healthz",
    "GET /readyz",
    "GET /.well-known/jwks.json",
    "GET /manifest.schema.json",
    "GET /orchestrator.schema.json",
}
SIGNING_IN = {
    "POST /api/sign-in",
    "GET /api/sign-in/providers",
    "POST /api/sign-in/begin",
    "POST /api/sign-in/finish",
    "GET /api/connections/callback",
    "GET /api/connections/client.json",
    "GET /api/artifact-downloads/{token}",
}
SUBJECTS = [
    import_module(f"{routes.__name__}.{name}")
    for name in sorted((m.name for m in iter_modules(routes.__path__)), key=lambda n: n != "base")
]
ROUTES = {route: case for subject in SUBJECTS for route, case in subject.ROUTES.items()}


@pytest.fixture
def private_ids(admin, add_agent, tools):
    world = SimpleNamespace(ids={}, add_agent=add_agent, tools=tools)
    for subject in SUBJECTS:
        subject.populate(admin, world)
    return world.ids


def walk(caller, ids):
    for route, (_, _, *body) in ROUTES.items():
        method, template = route.split()
        id = ids.get(template.split("/")[2], PRIVATE)
        names = re.findall(r"{(\w+)}", template)
        path = template.format_map({name: ids.get(name, id) for name in names})
        yield route, caller.send(method, path, *body)


def test_the_walk_knows_every_route(operator):
    paths = operator.get("/openapi.json")["paths"]

    served = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}

    assert served == PUBLIC | set(ROUTES) | SIGNING_IN


def test_the_committed_document_is_the_one_that_is_served(operator):
    assert operator.get("/openapi.json") == json.loads(COMMITTED.read_text()), "Run make openapi"


@pytest.mark.parametrize("token", [None, "ao_unknown"])
def test_without_a_valid_token_only_the_public_routes_answer(operator, private_ids, token):
    stranger = Caller(operator.http, token)

    for route, response in walk(stranger, private_ids):
        assert (response.status_code, response.json()["code"]) == (401, "unauthenticated"), route
        assert response.headers["content-type"] == "application/problem+json"
    for route in PUBLIC:
        assert stranger.send(*route.split()).status_code == 200


def test_another_tenant_sees_and_changes_nothing(operator, admin, private_ids):
    before = admin.audit()

    for route, response in walk(operator.tenant(), private_ids):
        assert response.status_code == ROUTES[route][0], (route, response.text)
        assert not response.is_success or PRIVATE not in response.text, route

    assert admin.audit() == before


def test_a_plain_user_sees_nothing_of_others_and_changes_nothing(admin, user, private_ids):
    before = admin.audit()

    for route, response in walk(user, private_ids):
        assert response.status_code == ROUTES[route][1], (route, response.text)
        if response.is_success and not route.startswith("GET /api/agents"):
            assert PRIVATE not in response.text, route

    assert "agUiUrl" not in json.dumps(user.get("/api/agents"))
    assert admin.audit() == before
