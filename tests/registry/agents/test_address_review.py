"""A developer's address leads only to the internet until an administrator has approved it."""

from contextlib import ExitStack

import httpx
import httpx2
import pytest

from orchestrator.infra.clients import http
from orchestrator.infra.clients.address_guard import find_address_refusal, public_only
from orchestrator.infra.clients.addresses import AddressRules, entries
from tests.releases.pipeline.test_releases import asked, release, settled
from tests.support.agents import call, echo_results, say
from tests.support.manifests import llm, load
from tests.support.private_host import PrivateHost
from tests.support.stack import error_of

AGENT = "/api/agents/agent"


@pytest.fixture
def developer(admin):
    return admin.user("developer", "developer")


@pytest.fixture
def private():
    with ExitStack() as stack:
        yield lambda url: stack.enter_context(PrivateHost(url))


@pytest.mark.parametrize(
    ("allow", "hosts", "needed"),
    [
        ("", "127.0.0.1 localhost LOCALHOST. ::1 0.0.0.0 ::ffff:10.0.0.1 fd12::1", True),
        ("", "10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 vault db.internal a.localhost", True),
        ("", "93.184.216.34 agents.example.com", False),
        ("*, public", "10.0.0.1 localhost", True),
        ("10.20.0.0/16, *.agents.internal", "10.20.0.1 a.agents.internal", False),
        ("10.20.0.0/16, *.agents.internal", "10.21.0.1 db.internal", True),
    ],
)
def test_which_hosts_need_review(allow, hosts, needed):
    rules = AddressRules(entries(allow))

    assert {rules.needs_review(host, 80) for host in hosts.split()} == {needed}


@pytest.mark.parametrize(
    ("address", "is_refused"),
    [("10.0.0.1", True), ("::ffff:127.0.0.1", True), (None, True), ("93.184.216.34", False)],
)
def test_a_public_name_is_judged_by_where_it_leads(address, is_refused):
    rules = AddressRules()

    assert bool(rules.objection("example.com", 80, address, is_reviewed=False)) is is_refused
    assert rules.objection("example.com", 80, address) is None


@pytest.mark.parametrize("make", [http.http_client, http.model_http_client])
async def test_an_open_connection_is_not_lent_to_an_unreviewed_request(agents, make):
    url = agents.add(say("Hi")).url
    async with make() as client:
        await client.get(url)

        with public_only([url]), pytest.raises((httpx.HTTPError, httpx2.HTTPError)) as raised:
            await client.get(url)

    assert "a developer chose" in str(find_address_refusal(raised.value))


def test_a_new_agent_waits_for_approval(admin, developer, agents, private):
    host = private(agents.add(say("Hi")).url)
    body = {"name": "agent", "agUiUrl": host.url, "unreviewedAddresses": []}
    created = developer.post("/api/agents", body)
    developer.post("/api/datasets", {"name": "suite", "cases": [{"input": "x", "expected": "Hi"}]})

    developer.patch(AGENT, {"unreviewedAddresses": [], "requestedChange": None, "runtime": "x"})
    admin.patch(AGENT, {"description": "No approval"})

    assert f"POST {AGENT}/approve" in created["warnings"][0]
    assert developer.run(expect=422)["code"] == "address_not_approved"
    evaluation = {"agentId": "agent", "datasetId": "suite", "version": 1}
    developer.post("/api/evaluations", evaluation, expect=422)
    developer.post(f"{AGENT}/approve", expect=403)
    assert host.connections == 0
    assert admin.post(f"{AGENT}/approve")["requestedChange"] is None
    developer.post("/api/apply", {"resources": {"agents": [body]}})
    assert developer.run()["output"] == "Hi"
    assert developer.post("/api/evaluations", evaluation, wait=60)["passed"] == 1


@pytest.mark.parametrize("field", ["agUiUrl", "a2aUrl"])
def test_a_move_is_a_request(admin, developer, agents, private, field):
    developer.post("/api/agents", {"name": "agent", "agUiUrl": agents.add(say("old")).url})
    host = private(agents.add(say("new")).url)

    assert developer.patch(AGENT, {field: host.url})["requestedChange"] == {field: host.url}

    assert (developer.run()["output"], host.connections) == ("old", 0)
    approved = admin.post(f"{AGENT}/approve")
    assert (approved[field], host.url in approved["unreviewedAddresses"]) == (host.url, False)


@pytest.mark.parametrize("field", ["agUiUrl", "a2aUrl"])
def test_a_delegation_does_not_reach_it(admin, developer, agents, add_agent, private, field):
    host = private(agents.add(say("Hi")).url)
    developer.post("/api/agents", {"name": "helper", field: host.url})
    add_agent(call("invoke_agent", {"agentId": "helper", "message": "Go"}), echo_results)
    admin.post(f"{AGENT}/delegates", {"agentId": "helper"})

    (result,) = admin.messages(admin.run(), "tool")

    assert (error_of(result), host.connections) == ("delegation_failed", 0)
    assert "a developer chose its address" in result["content"]


def test_a_manifests_model_waits_for_approval(admin, developer, model, private):
    host = private(model.spec["baseUrl"])
    load(developer, llm(model) | {"model": model.spec | {"baseUrl": host.url}})

    assert (developer.run(expect=422)["code"], host.connections) == ("address_not_approved", 0)
    admin.post(f"{AGENT}/approve")
    assert developer.run()["output"] == "Hello"


def test_a_manifests_server_and_http_tool_are_not_contacted(developer, tools, private):
    host = private(tools.url)
    entries = {
        "server": {"kind": "mcp", "server": host.url, "name": "echo"},
        "request": {"kind": "http", "name": "probe", "url": host.url, "method": "GET"},
    }
    for id, entry in entries.items():
        load(developer, {"id": id, "kind": "tool", "tool": entry})

        answer = developer.send("POST", "/api/runs", {"agentId": id, "input": "Go"}, wait=60)

        assert answer.json()["status"] in (422, "failed")
    assert host.connections == 0


@pytest.mark.parametrize(("confirmed", "output"), [(True, "new"), (False, "old")])
def test_a_release_asks_before_it_checks(admin, developer, agents, private, confirmed, output):
    developer.post("/api/agents", {"name": "agent", "agUiUrl": agents.add(say("old")).url})
    host = private(agents.add(say("new")).url)
    begun = release(developer, host.url, wait=0)

    surface = asked(developer, begun, "authorisation")
    assert host.connections == 0
    admin.answer(surface, confirmed=confirmed)

    assert settled(developer, begun)["status"] == ("promoted" if confirmed else "failed")
    assert (developer.run()["output"], bool(host.connections)) == (output, confirmed)
