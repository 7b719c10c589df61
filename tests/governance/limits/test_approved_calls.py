"""A rate limit never wastes an approval."""

import time

import pytest

from tests.support.scripted_tools import pays_once
from tests.support.stack import WAIT, error_of


@pytest.fixture
def grant(admin, add_agent):
    add_agent(pays_once)
    admin.tool("pay")
    return admin.grant("pay", requireApproval=True, rateLimit={"calls": 1, "perSeconds": 3600})


@pytest.fixture
def delayed(admin, user, grant):
    """A run that was approved after another had used up the limit."""
    first, second = user.run(), user.run()
    user.approve(*user.pending(first))
    user.ended(first)
    user.approve(*user.pending(second))
    deadline = time.monotonic() + WAIT
    while not admin.audit(second, type="tool:delayed"):
        assert admin.get(f"/api/runs/{second['id']}", wait=0.05)["status"] == "running"
        assert time.monotonic() < deadline
    return second


def test_nobody_is_asked_once_the_limit_is_used_up(user, grant):
    user.approve(*user.pending(first := user.run()))
    user.ended(first)

    refused = user.run()

    assert error_of(*user.messages(refused, "tool")) == "rate_limited"
    assert user.items("/api/surfaces", runId=refused["id"]) == []


def test_an_approved_call_waits_for_room(admin, user, grant, delayed):
    conditions = {"requireApproval": True, "rateLimit": {"calls": 2, "perSeconds": 3600}}
    admin.patch(f"/api/grants/{grant['id']}", {"conditions": conditions})

    assert user.ended(delayed)["output"] == "paid 500"
    assert len(user.items("/api/surfaces", runId=delayed["id"])) == 1


def test_a_call_that_waits_for_room_can_be_cancelled(user, delayed):
    user.post(f"/api/runs/{delayed['id']}/cancel")

    assert error_of(*user.messages(user.ended(delayed), "tool")) == "cancelled"
