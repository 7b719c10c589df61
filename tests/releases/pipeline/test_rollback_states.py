"""Where a rollback goes, and what releases say afterwards."""

import pytest

from orchestrator.domain.clock import now
from orchestrator.registry.agents.tables import Deployment
from orchestrator.registry.agents.versions import rolled_back
from tests.releases.pipeline.test_releases import stage
from tests.support.agents import say

AGENT = "/api/agents/agent"
HISTORIES = [
    ([1, 2, 3], set()),
    ([1, 2, 3, 2], {3}),
    ([1, 2, 3, 1], {2, 3}),
    ([1, 2, 3, 1, 3], {2}),
    ([1, 2, 3, 1, 4, 2], {3, 4}),
]


@pytest.mark.parametrize(("history", "undone"), HISTORIES)
def test_a_version_is_rolled_back_until_it_is_restored(history, undone):
    entries = [Deployment(version=n, timestamp=now(), deployer="admin") for n in history]

    assert rolled_back(entries) == undone


def test_a_rollback_returns_to_the_last_version_that_served(admin, agents):
    def release(**more):
        body = {"agent": {"agUiUrl": agents.add(say("Hi")).url}}
        checks = {"pipelineConfig": {"skipStages": ["contract_check"]}}
        return admin.post(f"{AGENT}/releases", body | checks | more, wait=60)

    def back(**body):
        return admin.post(f"{AGENT}/rollback", body)["version"]

    def states():
        return {r["version"]: (r["status"], r["isLive"]) for r in admin.items("/api/releases")}

    admin.tool("pay")
    admin.post("/api/agents", {"name": "agent"})
    release()
    admin.patch(AGENT, {"agUiUrl": None})
    grant = {"agentId": "agent", "toolId": "pay", "permissions": ["read", "execute"]}
    fourth = release(resources={"grants": [grant]})
    assert states() == {2: ("promoted", False), 4: ("promoted", True)}

    assert back() == 2
    assert states() == {2: ("promoted", True), 4: ("rolled_back", False)}
    promotion = stage(admin.get(f"/api/releases/{fourth['id']}"), "promotion")
    assert promotion["detail"] == "Version 4 went live, and was rolled back."
    assert [grant["id"] for grant in admin.items("/api/grants")] == ["agent.pay"]
    assert admin.post(f"{AGENT}/rollback", expect=409)["code"] == "nothing_earlier"

    release()
    assert back(version=4) == 4
    assert states() == {2: ("promoted", False), 4: ("promoted", True), 5: ("rolled_back", False)}
    assert back() == 2
