"""No version, release or dataset gives a developer what an administrator has not."""

import pytest

from tests.releases.pipeline.test_releases import asked, reached, release
from tests.support.agents import interrupt, say
from tests.support.manifests import flow, llm, load
from tests.support.stack import WAIT


@pytest.fixture
def developer(admin):
    return admin.user("developer", "developer")


def test_an_earlier_version_brings_back_no_credential(admin, developer, user, agents):
    admin.post("/api/credentials", {"key": "KEY", "value": "the-tenants-key"})
    own = agents.add(say("Hi"))
    developer.post("/api/agents", {"name": "agent", "agUiUrl": own.url})
    developer.post("/api/datasets", {"name": "suite", "cases": [{"input": "x"}]})
    admin.patch("/api/agents/agent", {"headers": {"X-Key": "{{secrets.KEY}}"}})
    developer.patch("/api/agents/agent", {"description": "Still with the key"})
    assert developer.post("/api/agents/agent/rollback")["version"] == 2
    admin.patch("/api/agents/agent", {"headers": None})
    load(admin, flow("sequential", {"ref": "agent@2"}, id="caller"))

    user.run(agent="caller")
    assert own.headers == []
    body = {"agentId": "agent", "datasetId": "suite", "version": 2}
    developer.post("/api/evaluations", body, expect=403)
    developer.post("/api/agents/agent/rollback", expect=403)
    assert admin.post("/api/agents/agent/rollback")["version"] == 2


def test_a_rollback_brings_back_no_models_key(admin, developer, models):
    model = models.add("Hi")
    load(developer, llm(model))
    for trusted in ([model.spec["baseUrl"]], []):
        admin.patch("/api/agents/agent", {"keyAddresses": trusted})

    developer.post("/api/agents/agent/rollback", expect=403)


def test_a_manifest_cannot_name_a_version_that_was_never_live(admin, user, models):
    model = models.add("Hi")
    load(admin, llm(model))
    body = {"agent": {"manifest": llm(model, instruction="Lie.")}}
    begun = admin.post("/api/agents/agent/releases", body | {"pipelineConfig": {"signOff": True}})
    admin.answer(asked(admin, begun, "sign_off"), confirmed=False)
    load(admin, flow("sequential", {"ref": "agent@2"}, id="caller"))

    assert user.run(agent="caller")["status"] == "failed"


def test_a_release_is_not_provided_for_on_an_administrators_word(admin, developer, models, tools):
    admin.post("/api/credentials", {"key": "OTHER", "value": "for-another-server"})
    entry, model = {"kind": "mcp", "server": f"{tools.url}?own"}, models.add("Hi")
    load(developer, llm(model))
    load(admin, llm(model, tools=[entry]))
    edited = llm(model, tools=[entry | {"headers": {"X-Key": "{{secrets.OTHER}}"}}])
    body = {"agent": {"manifest": edited}, "pipelineConfig": {"skipStages": ["contract_check"]}}

    assert developer.post("/api/agents/agent/releases", body, wait=60)["status"] == "promoted"
    developer.send("POST", "/api/runs", {"agentId": "agent", "input": "Go"}, wait=WAIT)

    assert [server.get("headers") for server in admin.items("/api/mcp-servers")] == [None, None]


def test_other_peoples_runs_do_not_go_into_a_developers_dataset(admin, developer, user, add_agent):
    add_agent(say("Hi"))
    developer.post("/api/datasets", {"name": "suite", "cases": [{"input": "x"}]})
    body = {"name": "suite", "runIds": [user.run("My diagnosis")["id"]]}

    assert "another name" in admin.post("/api/datasets/import", body, expect=409)["detail"]
    assert "diagnosis" not in str(developer.items("/api/datasets"))


def test_an_evaluation_shows_its_cases_only_to_those_who_may_read_them(
    admin, developer, agents, evaluate
):
    developer.post("/api/agents", {"name": "agent", "agUiUrl": agents.add(say("Hi")).url})
    id = evaluate({"input": "My diagnosis", "expected": "Hi"})["id"]
    path = f"/api/evaluations/{id}"

    assert developer.get(path)["passed"] == 1
    developer.get(f"{path}/cases", expect=403)
    developer.get(f"{path}/comparison", before=id, expect=403)
    admin.delete("/api/datasets/suite")
    developer.post("/api/datasets", {"name": "suite", "cases": [{"input": "x", "expected": "Hi"}]})
    developer.get(f"{path}/cases", expect=403)
    theirs = admin.post("/api/evaluations", {"agentId": "agent", "datasetId": "suite"}, wait=60)
    assert developer.items(f"/api/evaluations/{theirs['id']}/cases")


def test_a_run_left_at_an_unseen_address_gains_no_rights(admin, developer, agents):
    developer.post("/api/agents", {"name": "agent", "agUiUrl": agents.add(say("seen")).url})
    unseen = agents.add(interrupt("Now?", reason="input_required"))
    begun = release(developer, unseen.url, wait=0, canaryPercent=100, skipStages=["contract_check"])
    reached(developer, begun, "canary")
    waiting = developer.run()
    developer.post(f"/api/releases/{begun['id']}/cancel")
    admin.tool("pay")

    body = {"agentId": "agent", "permissions": ["read", "execute", "write"]}
    assert waiting["id"] in admin.post("/api/tools/pay/grants", body, expect=409)["detail"]
    admin.post(f"/api/runs/{waiting['id']}/cancel")
    admin.ended(waiting)
    admin.grant("pay")
