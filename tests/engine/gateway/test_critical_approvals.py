"""An administrator approves their own critical call only if there is no other."""

import pytest

from tests.support.scripted_tools import pays_once


@pytest.fixture(autouse=True)
def pay(admin, add_agent):
    add_agent(pays_once)
    admin.tool("pay", riskLevel="critical")
    admin.grant("pay")


def test_another_administrator_must_approve(admin):
    other = admin.user("other", "admin")
    (surface,) = admin.pending(run := admin.run())

    assert admin.approve(surface, expect=403)["code"] == "not_an_approver"
    assert (len(admin.items("/api/inbox")), len(other.items("/api/inbox"))) == (0, 1)
    other.approve(surface)

    assert admin.ended(run)["output"] == "paid 500"


def test_it_is_decided_by_who_is_there_when_the_answer_comes(admin):
    (alone,) = admin.pending(first := admin.run())
    admin.user("other", "admin")
    (accompanied,) = admin.pending(second := admin.run())

    admin.approve(alone, expect=403)
    admin.delete("/api/users/other")
    admin.approve(alone)
    admin.approve(accompanied)

    assert [admin.ended(run)["output"] for run in (first, second)] == ["paid 500"] * 2
