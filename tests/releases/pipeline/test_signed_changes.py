"""A signer reads the change that they are asked about, and nothing more."""

import json

from tests.releases.pipeline.test_releases import asked
from tests.support.agents import say


def test_a_plain_user_reads_the_change_that_they_sign(admin, user, add_agent, agents):
    add_agent(say("old"))
    lead = admin.user("lead")
    admin.post("/api/approval-policies", {"name": "leads", "approvers": {"users": ["lead"]}})
    admin.post("/api/skills", {"name": "tone", "instructions": "Be kind."})
    fields = {
        "description": "Refunds too",
        "agUiUrl": f"{agents.add(say('new')).url}?key=hush-1",
        "headers": {"X-Key": "hush-2"},
        "config": {"apiKey": "hush-3"},
    }
    body = {
        "agent": fields,
        "resources": {"skills": [{"name": "tone", "instructions": "Be curt."}]},
        "pipelineConfig": {"signOff": "leads", "skipStages": ["contract_check"]},
    }
    begun = admin.post("/api/agents/agent/releases", body)
    path = f"/api/surfaces/{asked(admin, begun, 'sign_off')['id']}/differences"

    found = lead.get(path)

    changes = {d["path"]: (d["before"], d["after"]) for d in found["rights"] + found["others"]}
    assert changes["description"] == (None, "Refunds too")
    assert changes["resources.skills.tone.instructions"] == ("Be kind.", "Be curt.")
    assert {"agUiUrl", "headers", "config.apiKey"} <= changes.keys()
    assert "hush" not in json.dumps(found)
    user.get(path, expect=404)
    lead.get("/api/agents/agent/differences", expect=403, **{"from": 1, "to": 2})
