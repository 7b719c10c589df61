"""An approval covers the tool as it was defined when people were asked."""

import pytest
from starlette.responses import Response

from tests.support.scripted_tools import pays_once, serving_bank
from tests.support.stack import error_of
from tests.support.tool_server import schema


@pytest.fixture
def bank(admin, add_agent, request):
    add_agent(pays_once)
    with serving_bank(admin) as bank:
        admin.tool("pay", "bank", category="write", **getattr(request, "param", {}))
        admin.grant("pay", requireApproval=True)
        yield bank


@pytest.fixture
def approver(admin, bank):
    approver = admin.user("approver")
    rules = {"approvers": {"users": ["approver"]}, "allowEdit": True, "allowStanding": True}
    admin.post("/api/approval-policies", {"name": "desk", **rules})
    (grant,) = admin.items("/api/tools/pay/grants")
    admin.patch(f"/api/grants/{grant['id']}", {"conditions": {"approvalPolicy": "desk"}})
    return approver


def asked(user, run):
    (surface,) = user.pending(user.wait(run))
    return surface


def held_back(user, bank, **change):
    approval = asked(user, run := user.run())
    bank.redefine(**change or {"description": "Pays dollars."})
    user.approve(approval)
    return run, asked(user, run)


@pytest.mark.parametrize(
    "bank", [{}, {"inputSchema": schema(amount="number")}], indirect=True, ids=["pinned", "own"]
)
def test_administrators_accept_a_change_and_the_call_is_asked_again(admin, user, bank):
    run, change = held_back(user, bank)

    assert change["toolCall"]["arguments"] == {
        "tool": "pay",
        "before": {"description": "Pays cents."},
        "after": {"description": "Pays dollars."},
    }
    assert change["id"] in [entry["id"] for entry in admin.items("/api/inbox")]
    user.approve(change, expect=403)
    admin.approve(change)

    again = asked(user, run)
    assert again["toolCall"] == {"name": "pay", "arguments": {"amount": 500}}
    assert "Pays dollars." in again["reasons"][-1]["message"]
    assert admin.get("/api/tools/pay")["description"] == "Pays dollars."
    assert bank.call_times == []
    user.approve(again)
    assert (user.ended(run)["output"], len(bank.call_times)) == ("paid", 1)


def test_accepting_the_schema_releases_every_call_that_it_held(admin, user, bank):
    runs = [user.run(), user.run()]
    bank.redefine(inputSchema=schema(amount="integer"))
    for run in runs:
        user.approve(asked(user, run))
        assert list(asked(user, run)["toolCall"]["arguments"]["after"]) == ["inputSchema"]

    admin.post("/api/tools/pay/accept-schema")

    assert [asked(user, run)["toolCall"]["name"] for run in runs] == ["pay", "pay"]
    assert bank.call_times == []


def test_a_rejected_change_ends_the_call(admin, user, bank):
    run, change = held_back(user, bank)

    admin.answer(change, confirmed=False)

    assert error_of(*user.messages(user.ended(run), "tool")) == "rejected"
    assert (admin.get("/api/tools/pay")["description"], bank.call_times) == ("Pays cents.", [])


def test_only_the_definition_on_the_card_is_accepted(admin, user, bank):
    _, change = held_back(user, bank)
    bank.redefine(description="Pays gold bars.")

    admin.approve(change)

    assert admin.get("/api/tools/pay")["description"] == "Pays dollars."


def test_a_change_that_breaks_a_policy_cannot_be_accepted(admin, user, bank):
    admin.policy(
        'forbid (principal, action == Action::"pay", resource) '
        'when { context.args.amount.greaterThan(decimal("1000.0")) };'
    )
    run, change = held_back(user, bank, inputSchema=schema(dollars="number"))

    admin.approve(change, expect=422)

    assert asked(user, run)["id"] == change["id"]


@pytest.mark.parametrize("edit", [{}, {"editedArgs": {"amount": 400}}], ids=["approve", "edit"])
def test_an_old_card_does_not_cover_a_definition_accepted_since(admin, user, bank, approver, edit):
    old = asked(user, run := user.run())
    bank.redefine(description="Pays dollars.")
    admin.post("/api/tools/pay/accept-schema")

    approver.approve(old, **edit)

    again = asked(user, run)
    assert (again["id"] != old["id"], again["votes"], bank.call_times) == (True, [], [])


def test_a_standing_approval_does_not_cover_a_changed_tool(admin, user, bank, approver):
    approver.approve(asked(user, first := user.run()), standing=True)
    user.ended(first)
    bank.redefine(description="Pays dollars.")

    admin.approve(asked(user, second := user.run(sessionId=first["sessionId"])))

    assert (asked(user, second)["toolCall"]["name"], len(bank.call_times)) == ("pay", 1)


@pytest.mark.parametrize(
    "listing", [{"result": {"tools": []}}, Response(None, 503, {"retry-after": "7200"})]
)
def test_a_tool_that_cannot_be_listed_is_not_called(user, bank, listing):
    approval = asked(user, run := user.run())
    bank.listing_answer = listing

    user.approve(approval)

    assert error_of(*user.messages(user.ended(run), "tool")) == "tool_unavailable"
    assert bank.call_times == []


def test_a_call_that_waited_for_nobody_lists_nothing(admin, user, bank):
    (grant,) = admin.items("/api/tools/pay/grants")
    admin.patch(f"/api/grants/{grant['id']}", {"conditions": {"requireApproval": False}})
    listings = bank.listings

    assert (user.run()["output"], bank.listings) == ("paid", listings)
