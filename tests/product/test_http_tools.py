"""Tools that are HTTP requests, and signing in with fetched tokens."""

import json
from uuid import uuid4

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.support.agents import call, calls, echo_results
from tests.support.serving import serve_in_thread
from tests.support.stack import error_of


class Api:
    """Echoes each request. With `?private`, only for the latest token."""

    def __init__(self):
        self.seen, self.tokens, self.valid = [], [], None

    async def answer(self, request):
        if request.url.path == "/token":
            self.valid = uuid4().hex
            self.tokens.append(self.valid)
            return JSONResponse({"access_token": self.valid, "expires_in": 600})
        echo = {
            "target": (request.scope["raw_path"] + b"?" + request.scope["query_string"]).decode(),
            "authorization": request.headers.get("authorization"),
            "body": (await request.body()).decode(),
        }
        self.seen.append(echo)
        if "private" in request.query_params and echo["authorization"] != f"Bearer {self.valid}":
            return JSONResponse({}, 401)
        return JSONResponse(echo, 500 if request.url.path == "/broken" else 200)


@pytest.fixture
def api():
    api = Api()
    routes = [Route("/{path:path}", api.answer, methods=["GET", "POST"])]
    with serve_in_thread(Starlette(routes=routes)) as api.url:
        yield api


def register(admin, **http):
    admin.post("/api/tools", {"name": "api", "http": http})
    admin.grant("api")


def test_an_argument_stays_in_its_place(admin, user, add_agent, api):
    unfit = [{"id": ".."}, {"id": "a/b"}, {"id": "%2e%2e"}, {"id": "1", "tag": "a\r\nB: c"}]
    fit = {"id": "a?b", "q": "x&y=1", "note": "{{secrets.KEY}}"}
    add_agent(calls(*(("api", arguments) for arguments in [*unfit, fit])), echo_results)
    body = {"note": "{{note}}", "left": "{{out}}"}
    url = api.url + "/orders/{id}?q={q}"
    register(admin, url=url, method="POST", headers={"X-Tag": "{{tag}}"}, body=body)
    admin.post("/api/tools", {"name": "open", "http": {"url": "http://{host}/"}}, expect=422)

    *refused, _ = user.messages(user.run(), "tool")

    assert [error_of(message) for message in refused] == ["invalid_arguments"] * len(unfit)
    (seen,) = api.seen
    assert seen["target"] == "/orders/a%3Fb?q=x%26y%3D1"
    assert json.loads(seen["body"]) == {"note": "{{secrets.KEY}}"}


def test_a_burst_shares_one_token_and_one_refresh(admin, user, add_agent, api):
    add_agent(
        lambda body: (
            echo_results if body["messages"][-1]["role"] == "tool" else calls(*[("api", {})] * 3)
        )
    )
    admin.post("/api/credentials", {"key": "SECRET", "value": uuid4().hex})
    auth = {
        "type": "oauth2_client_credentials",
        "token_url": f"{api.url}/token",
        "client_id": "shop",
        "client_secret": "{{secrets.SECRET}}",
    }
    register(admin, url=f"{api.url}/me?private=1", auth=auth)
    theirs = {"name": "mine", "http": {"url": f"{api.url}/mine", "auth": auth}}
    admin.user("dev", "developer").post("/api/tools", theirs, expect=403)

    for fetches in (1, 2):
        results = user.messages(user.run(), "tool")

        assert len(api.tokens) == fetches
        echoed = [json.loads(result["content"])["authorization"] for result in results]
        assert echoed == ["Bearer [redacted]"] * 3
        api.valid = None


def test_a_write_that_meets_a_server_error_is_not_repeated(admin, user, add_agent, api):
    add_agent(call("api"), echo_results)
    register(admin, url=f"{api.url}/broken", method="POST")

    (surface,) = user.pending(user.run())

    assert (surface["kind"], len(api.seen)) == ("outcome_unknown", 1)
