"""`allowedUsers` holds on every entrance."""

import pytest

from tests.support.agents import call, echo_results, say
from tests.support.agui_client import by_hand, said
from tests.support.manifests import flow, load
from tests.support.stack import Caller, error_of

AGENT = "/api/agents/agent"
ALLOWED = {"users": ["ann"], "groups": ["finance"]}


def test_only_those_named_and_administrators_run_it_or_see_it(admin, user, add_agent):
    add_agent(say("Hi"), allowedUsers=ALLOWED)
    service, auditor = admin.user("shop", "service"), admin.user("auditor", "auditor")

    for caller in (admin, admin.user("ann"), admin.user("bo", groups=["finance"])):
        assert (caller.run()["output"], len(caller.items("/api/agents"))) == ("Hi", 1)
    assert "`allowedUsers`" in user.run(expect=403)["detail"]
    service.run(onBehalfOf="ann", expect=403)
    by_hand(user, said("Go"), expect=403)
    user.get("/a2a/agent/.well-known/agent-card.json", expect=403)
    user.post("/a2a/agent", {"jsonrpc": "2.0", "id": 1, "method": "ListTasks"}, expect=403)
    user.get(AGENT, expect=404)
    assert (user.items("/api/agents"), len(auditor.items("/api/agents"))) == ([], 1)
    admin.patch(AGENT, {"allowedUsers": None})
    assert user.run()["output"] == "Hi"


def test_a_key_works_only_while_its_user_is_allowed(admin, user, add_agent):
    add_agent(say("Hi"))
    key = admin.post(f"{AGENT}/keys", {"userId": "requester"})
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}

    admin.patch(AGENT, {"allowedUsers": {}})

    Caller(admin.http, key["token"]).post("/mcp", listing, expect=403)
    admin.post(f"{AGENT}/keys", {"userId": "requester"}, expect=422)
    user.delete(f"{AGENT}/keys/{key['id']}")


def test_another_agent_is_no_way_in(admin, user, add_agent):
    closed = add_agent(say("Secret"), name="closed", allowedUsers=ALLOWED)
    add_agent(call("invoke_agent", {"agentId": "closed", "message": "Go"}), echo_results)
    admin.post(f"{AGENT}/delegates", {"agentId": "closed"})
    load(admin, flow("sequential", {"ref": "closed"}, id="flow"))

    assert error_of(*user.messages(user.run(), "tool")) == "denied"
    assert (user.run(agent="flow")["status"], closed.headers) == ("failed", [])
    assert admin.user("ann").run(agent="flow")["output"] == "Secret"


def test_a_waiting_call_is_denied_once_its_user_is_shut_out(admin, user, add_agent, tools, mark):
    add_agent(call("pay", {"amount": 1, "to": mark}), echo_results)
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)
    run = user.run()

    admin.patch(AGENT, {"allowedUsers": ALLOWED})
    admin.approve(*admin.pending(run))

    assert error_of(*user.messages(user.ended(run), "tool")) == "denied"
    assert tools.calls(to=mark) == []


@pytest.fixture
def owner(admin, agents):
    owner = admin.user("owner", "developer")
    owner.post("/api/agents", {"name": "agent", "agUiUrl": agents.add(say("Hi")).url})
    admin.patch(AGENT, {"allowedUsers": ALLOWED})
    return owner


def test_its_owner_manages_it_without_using_it(owner):
    owner.post("/api/datasets", {"name": "suite", "cases": [{"input": "x", "expected": "Hi"}]})

    assert owner.get(AGENT)["allowedUsers"] == ALLOWED
    owner.run(expect=403)
    owner.post("/api/evaluations", {"agentId": "agent", "datasetId": "suite"}, expect=403)


def test_widening_it_on_an_agent_with_grants_is_a_request(admin, owner, user):
    admin.tool("pay")
    admin.grant("pay")

    narrowed = owner.patch(AGENT, {"allowedUsers": {"users": ["ann"]}})
    widened = owner.patch(AGENT, {"allowedUsers": None})

    assert (narrowed["requestedChange"], narrowed["allowedUsers"]["groups"]) == (None, [])
    assert widened["requestedChange"] == {"allowedUsers": None}
    user.run(expect=403)


def test_a_rollback_lets_nobody_back_in(admin, owner, user):
    assert admin.post(f"{AGENT}/rollback")["version"] == 1

    user.run(expect=403)
