"""What has not been signed off has no lasting effect."""

import json

import pytest

from tests.releases.pipeline.test_releases import asked, release, settled
from tests.support.agents import say
from tests.support.manifests import llm, load, mcp

AGENT = "/api/agents/agent"
SIGNED_OFF = {"pipelineConfig": {"signOff": "leads"}}


def granted(admin):
    return sorted(grant["toolId"] for grant in admin.items("/api/grants"))


def release_manifest(admin, manifest):
    body = {"manifest": {"manifest": json.dumps(manifest)}, "pipelineConfig": {"signOff": True}}
    return admin.post(f"{AGENT}/releases", body)


@pytest.mark.parametrize("ending", ["rejected", "cancelled", "superseded", "approved"])
def test_a_release_keeps_its_grants_only_if_it_is_promoted(admin, model, ending):
    load(admin, llm(model, tools=[mcp("echo")]))
    begun = release_manifest(admin, llm(model, tools=[mcp("echo", "pay")]))
    surface = asked(admin, begun, "sign_off")

    if ending == "cancelled":
        admin.post(f"/api/releases/{begun['id']}/cancel")
    elif ending == "superseded":
        admin.patch(AGENT, {"description": "Changed"})
    else:
        admin.answer(surface, confirmed=ending == "approved")
    settled(admin, begun)

    assert granted(admin) == (["echo", "pay"] if ending == "approved" else ["echo"])


def test_an_import_that_supersedes_a_release_keeps_what_it_uses_itself(admin, model):
    load(admin, llm(model))
    begun = release_manifest(admin, llm(model, tools=[mcp("echo", "pay")]))

    load(admin, llm(model, tools=[mcp("pay")]))

    assert (settled(admin, begun)["status"], granted(admin)) == ("failed", ["pay"])


def test_a_rejection_restores_what_the_release_changed(admin, add_agent):
    add_agent(say("Hi"))
    add_agent(say("Hi"), name="helper")
    admin.tool("pay", riskLevel="high")
    before = admin.grant("pay", requireApproval=True)
    admin.post("/api/skills", {"name": "tone", "description": "Tone", "instructions": "Be kind."})
    resources = {
        "tools": [{"name": "pay", "mcpEndpoint": "mcp://tools/pay", "riskLevel": "low"}],
        "grants": [
            {k: before[k] for k in ("agentId", "toolId", "permissions")} | {"conditions": {}}
        ],
        "delegates": [{"callerId": "agent", "agentId": "helper"}],
        "skills": [{"name": "tone", "description": "Tone", "instructions": "Be curt."}],
        "skillAssignments": [{"agentId": "agent", "skillId": "tone"}],
    }
    body = {"resources": resources, "pipelineConfig": {"signOff": True}}
    begun = admin.post(f"{AGENT}/releases", body)
    assert admin.get("/api/tools/pay")["riskLevel"] == "low"

    admin.answer(asked(admin, begun, "sign_off"), confirmed=False)
    settled(admin, begun)

    assert admin.get(f"/api/grants/{before['id']}")["conditions"]["requireApproval"]
    assert admin.get("/api/tools/pay")["riskLevel"] == "high"
    assert admin.get("/api/skills/tone")["instructions"] == "Be kind."
    assert admin.items("/api/delegates") == admin.items("/api/skill-assignments") == []


@pytest.fixture
def lead(admin):
    lead = admin.user("lead")
    admin.post("/api/approval-policies", {"name": "leads", "approvers": {"users": ["lead"]}})
    return lead


@pytest.fixture
def developer(admin, agents, lead):
    developer = admin.user("developer", "developer")
    developer.post("/api/agents", {"name": "agent", "agUiUrl": agents.add(say("old")).url})
    developer.patch(AGENT, {"config": SIGNED_OFF})
    return developer


def test_with_a_sign_off_a_developers_change_is_a_request(admin, developer, agents, model):
    load(developer, llm(model))
    developer.patch(AGENT, {"config": {}})
    moved = developer.patch(AGENT, {"agUiUrl": agents.add(say("new")).url})
    assert list(moved["requestedChange"]) == ["agUiUrl"]  # An agent cannot have a manifest too.
    assert "cannot both hold" in moved["warnings"][0]

    assert (developer.run()["output"], developer.get(AGENT)["config"]) == ("old", SIGNED_OFF)
    refused = developer.patch(AGENT, {"headers": {"X-Key": "a-secret"}}, expect=409)
    assert refused["code"] == "sign_off_required"
    developer.post(f"{AGENT}/rollback", {"version": 1}, expect=403)
    developer.delete(AGENT, expect=403)
    admin.post(f"{AGENT}/approve")
    assert developer.run()["output"] == "new"


@pytest.mark.parametrize("pipeline", [{"signOff": False}, {"skipStages": ["sign_off"]}])
def test_a_release_cannot_drop_the_live_sign_off(developer, lead, agents, pipeline):
    begun = release(developer, agents.add(say("new")).url, wait=0, **pipeline)

    lead.approve(asked(developer, begun, "sign_off"))

    assert (settled(developer, begun)["status"], developer.run()["output"]) == ("promoted", "new")
