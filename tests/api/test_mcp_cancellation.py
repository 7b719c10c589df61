"""On /mcp, a cancellation withdraws a call, and a disconnect shows on its card."""

import asyncio
from datetime import timedelta

import pytest

from orchestrator.domain.clock import now
from orchestrator.engine.calls.mcp_requests import gone_since
from orchestrator.engine.calls.tables import McpRequest
from orchestrator.engine.calls.tables import RequestState as State
from tests.cli.shell import Shell
from tests.operations.retention.conftest import until
from tests.support.mcp_callers import bearer, mcp_client
from tests.support.mcp_requests import (
    HANDSHAKE,
    STATELESS,
    RawClient,
    abandoned_surface,
    error_in,
    result_in,
    surface_in,
)


@pytest.fixture
def key(admin, user):
    admin.post("/api/agents", {"name": "agent"})
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)
    return admin.post("/api/agents/agent/keys", {"userId": "requester"})


def status_of(user, surface):
    return user.get(f"/api/surfaces/{surface['id']}")["status"]


@pytest.mark.parametrize(
    ("version", "session"), [(HANDSHAKE, True), (HANDSHAKE, False), (STATELESS, False)]
)
def test_a_cancellation_withdraws_a_waiting_call(user, key, tools, mark, version, session):
    client, payment = RawClient(user.http, key, version, session=session), {"amount": 5, "to": mark}

    with client.calling("pay", payment) as messages:
        surface = surface_in(messages)
        client.cancel()
        assert status_of(user, surface) == "cancelled"
        assert error_in(result_in(messages))["code"] == "cancelled"

    user.approve(surface, expect=409)
    again = error_in(client.call("pay", payment, wait=False))
    assert again["code"] == "approval_pending"
    assert again["surfaceId"] != surface["id"]
    assert not tools.calls(to=mark)


@pytest.mark.parametrize("mode", ["legacy", STATELESS])
async def test_the_official_client_withdraws_a_call_by_cancelling_it(user, key, mode):
    asked = asyncio.Event()

    async def note(progress, total, message):
        if "/surfaces/" in message:
            asked.set()

    async with mcp_client(user.url, bearer(key), mode) as client:
        call = asyncio.create_task(client.call_tool("pay", {"amount": 5}, progress_callback=note))
        await asked.wait()
        (run,) = user.items("/api/runs")
        call.cancel()
        await asyncio.to_thread(until, lambda: not user.pending(run))

    assert user.ended(run)["status"] == "cancelled"


def test_a_cancellation_reaches_only_its_own_clients_request(admin, user, key):
    other_key = admin.post("/api/agents/agent/keys", {"userId": "requester"})
    first, second = RawClient(user.http, key), RawClient(user.http, key)
    third, stranger = (RawClient(user.http, k, STATELESS) for k in (key, other_key))
    asked = [
        {"id": error_in(client.call("pay", {"amount": n}, id=1, wait=False))["surfaceId"]}
        for n, client in enumerate([first, second, third])
    ]

    first.cancel()
    second.cancel(id=2)
    stranger.cancel()

    assert [status_of(user, surface) for surface in asked] == ["cancelled", "pending", "pending"]


def test_a_cancellation_that_overtakes_its_request_still_withdraws_it(user, key):
    client = RawClient(user.http, key)
    client.cancel(id=7)
    assert error_in(client.call("pay", {"amount": 5}, id=7))["code"] == "cancelled"


@pytest.mark.parametrize("late", [False, True])
def test_a_cancelled_write_that_ran_keeps_its_result_for_the_repeat(
    admin, user, key, tools, mark, late
):
    admin.tool("hold")
    admin.grant("hold")
    client = RawClient(user.http, key)

    with client.calling("hold", {"key": mark}) as messages:
        tools.wait_for_call("hold", key=mark)
        if not late:
            client.cancel()
        tools.release(mark)
        discarded = result_in(messages)
    if late:
        client.cancel()

    assert client.call("hold", {"key": mark}) == discarded
    assert discarded["content"][0]["text"] == f"released {mark}"
    assert len(tools.calls(key=mark)) == 1


def test_closing_a_stream_leaves_the_call_to_a_repeat_that_waits(user, key):
    client = RawClient(user.http, key, STATELESS)

    with client.calling("pay", {"amount": 5}) as messages:
        surface = surface_in(messages)
        with client.calling("pay", {"amount": 5}, id=2) as closed:
            assert surface_in(closed) == surface
        assert surface_in(messages) == surface  # the next progress, after the close was seen
        user.approve(surface)
        assert result_in(messages)["content"][0]["text"] == "paid 5"


def test_a_card_says_that_its_client_has_gone_until_it_is_back(user, key, tools, mark):
    client, payment = RawClient(user.http, key), {"amount": 5, "to": mark}

    surface = abandoned_surface(user, client, "pay", payment)

    assert surface["status"] == "pending"
    assert "has gone away" in str(surface["envelopes"])
    with client.calling("pay", payment, id=2) as messages:
        assert surface_in(messages)["id"] == surface["id"]
        (back,) = user.items("/api/surfaces")
        assert back["clientGoneAt"] is None
        assert "has gone away" not in str(back["envelopes"])
        user.approve(surface)
        assert result_in(messages)["content"][0]["text"] == "paid 5"
    assert len(tools.calls(to=mark)) == 1


def test_the_terminal_says_that_the_client_has_gone(user, key):
    surface = abandoned_surface(user, RawClient(user.http, key), "pay", {"amount": 5})
    shell = Shell.of(user)
    assert "has gone away" in shell("surfaces", "show", surface["id"])
    assert "(client gone)" in shell("surfaces", "list")


@pytest.mark.parametrize(
    ("seconds_ago", "gone_for"),
    [
        ([(State.WAITING, 10)], None),
        ([(State.WAITING, 40)], 40),  # its process died
        ([(State.ANSWERED, 200)], None),
        ([(State.ANSWERED, 400)], 400),
        ([(State.CANCELLED, 1)], 1),
        ([(State.ANSWERED, 20), (State.DISCONNECTED, 1)], 1),
        ([(State.DISCONNECTED, 20), (State.ANSWERED, 1)], None),
        ([(State.WAITING, 4), (State.DISCONNECTED, 1)], None),
    ],
)
def test_when_a_client_counts_as_gone(seconds_ago, gone_for):
    at = now()
    made = [McpRequest(state=s, seen_at=at - timedelta(seconds=n)) for s, n in seconds_ago]
    assert gone_since(made, at) == (gone_for and at - timedelta(seconds=gone_for))
