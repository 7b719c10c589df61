"""Whom an SDK agent answers when its author has not said."""

import json

import httpx
import pytest
import uvicorn

from agentic_sdk import AgenticAgent, create_server, done, run
from tests.support.serving import serve_in_thread

TURN = {"threadId": "t", "runId": "r", "messages": []}
ELSEWHERE = "192.0.2.1"  # only ever named as a caller; nothing connects to it


class Greeter(AgenticAgent):
    async def on_turn(self, request):
        return done(f"Hello, {request.user_id}")


@pytest.fixture(autouse=True)
def _no_settings(monkeypatch):
    for name in ("HOST", "PLATFORM_URL", "PLATFORM_KEYS", "TENANT", "AGENT_ID"):
        monkeypatch.delenv(f"AGENTIC_{name}", raising=False)


async def statuses(app, peer="127.0.0.1", headers=None):
    transport = httpx.ASGITransport(app, client=(peer, 1))
    async with httpx.AsyncClient(transport=transport, base_url="http://agent") as http:
        turns = [await http.post(path, json=TURN, headers=headers) for path in ("/ag-ui", "/")]
        assert (await http.get("/health")).is_success
    return {response.status_code for response in turns}


@pytest.mark.parametrize(
    ("peer", "headers", "status"),
    [
        ("127.0.0.1", {}, 200),
        ("::ffff:127.0.0.1", {}, 200),
        (ELSEWHERE, {}, 401),
        ("127.0.0.1", {"X-Forwarded-For": ELSEWHERE}, 401),
    ],
)
async def test_only_this_machine_is_answered_unchecked(peer, headers, status):
    assert await statuses(create_server(Greeter()), peer, headers) == {status}


async def test_an_author_can_open_it_to_anyone():
    assert await statuses(create_server(Greeter(), only_from="anyone"), ELSEWHERE) == {200}


@pytest.mark.parametrize(("host", "status"), [("localhost", 200), ("0.0.0.0", 401), ("::", 401)])
async def test_listening_beyond_loopback_checks_every_caller(monkeypatch, host, status):
    apps = []
    monkeypatch.setattr(uvicorn, "run", lambda app, **_: apps.append(app))

    run(Greeter(), host=host)

    assert await statuses(*apps) == {status}


@pytest.mark.parametrize("has_keys", [False, True], ids=["by-url", "by-keys"])
def test_the_environment_names_the_platform(admin, user, monkeypatch, has_keys):
    monkeypatch.setenv("AGENTIC_HOST", "0.0.0.0")
    monkeypatch.setenv("AGENTIC_TENANT", admin.get("/api/me")["tenantId"])
    monkeypatch.setenv("AGENTIC_AGENT_ID", "greeter")
    monkeypatch.setenv("AGENTIC_PLATFORM_URL", f"{admin.url}/no-keys" if has_keys else admin.url)
    if has_keys:
        monkeypatch.setenv("AGENTIC_PLATFORM_KEYS", json.dumps(admin.get("/.well-known/jwks.json")))

    with serve_in_thread(create_server(Greeter())) as url:
        for name in ("greeter", "another"):
            admin.post("/api/agents", {"name": name, "agUiUrl": f"{url}/ag-ui"})

        assert user.run(agent="greeter")["output"] == "Hello, requester"
        assert "401" in user.run(agent="another")["error"]["message"]
        assert httpx.post(f"{url}/ag-ui", json=TURN).status_code == 401
