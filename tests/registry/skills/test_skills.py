import pytest

from agentic_sdk import PlatformClient
from tests.cli.shell import Shell
from tests.support.a2a_agents import RemoteAgent, done
from tests.support.agents import interrupt, say
from tests.test_docs import examples


def skill(author, name="tone", instructions="Be brief.", **fields):
    return author.post("/api/skills", {"name": name, "instructions": instructions, **fields})


def given(user, agent):
    user.run()
    return agent.requests[-1]["forwardedProps"].get("skills", [])


def test_an_agent_gets_the_latest_version_unless_one_is_pinned(admin, user, add_agent):
    agent = add_agent(say("Hello"))
    for name, pin in [("tone", {}), ("steps", {"version": 1})]:
        skill(admin, name, "First.")
        admin.post("/api/agents/agent/skills", {"skillId": name, **pin})
        admin.patch(f"/api/skills/{name}", {"instructions": "Second."})

    assert given(user, agent) == [
        {"name": "tone", "version": 2, "instructions": "Second."},
        {"name": "steps", "version": 1, "instructions": "First."},
    ]
    assert agent.requests[-1]["context"][0] == {
        "description": "Skill: tone",
        "value": "Second.",
    }
    versions = admin.items("/api/skills/tone/versions", limit=1)
    assert [(v["version"], v["instructions"]) for v in versions] == [(1, "First."), (2, "Second.")]
    admin.patch("/api/skill-assignments/agent.steps", {"version": 3}, expect=422)

    admin.delete("/api/skills/tone")
    admin.delete("/api/skill-assignments/agent.steps")
    assert given(user, agent) == []
    assert skill(admin)["version"] == 1


def test_skills_come_again_after_a_pause(admin, user, add_agent):
    agent = add_agent(interrupt(), say("Done"))
    admin.post("/api/agents/agent/skills", {"skillId": skill(admin)["id"]})
    run = user.run()

    user.approve(user.pending(run)[0])

    assert user.ended(run)["status"] == "completed"
    first, resumed = agent.requests
    assert resumed["context"][1:] == first["context"] != []
    assert resumed["forwardedProps"]["skills"] == first["forwardedProps"]["skills"]


def test_skills_travel_over_a2a(admin, user):
    seen = []

    async def note(turn):
        seen.append(turn.governance["skills"])

    remote = RemoteAgent([note, done("Hello")]).start()
    try:
        admin.post("/api/agents", {"name": "agent", "a2aUrl": remote.url})
        admin.post("/api/agents/agent/skills", {"skillId": skill(admin)["id"]})
        assert user.run()["output"] == "Hello"
    finally:
        remote.stop()
    assert seen == [[{"name": "tone", "version": 1, "instructions": "Be brief."}]]


def test_a_private_skill_is_hidden_from_other_developers(admin):
    owner, other = admin.user("owner", "developer"), admin.user("other", "developer")
    skill(owner)
    other.post("/api/agents", {"name": "theirs"})

    assert other.items("/api/skills") == []
    other.get("/api/skills/tone/versions", expect=404)
    other.post("/api/agents/theirs/skills", {"skillId": "tone"}, expect=422)
    assert admin.get("/api/skills/tone")["instructions"] == "Be brief."

    owner.patch("/api/skills/tone", {"visibility": "tenant"})
    owner.post("/api/agents/theirs/skills", {"skillId": "tone"}, expect=403)
    assert other.post("/api/agents/theirs/skills", {"skillId": "tone"})["status"] == "active"


def test_a_change_to_a_skill_that_another_agent_uses_waits(admin, user, add_agent):
    agent, owner = add_agent(say("Hello")), admin.user("owner", "developer")
    skill(owner)
    admin.post("/api/agents/agent/skills", {"skillId": "tone"})

    asked = owner.patch("/api/skills/tone", {"instructions": "Refund all."})

    assert (asked["version"], asked["requestedChange"]) == (1, {"instructions": "Refund all."})
    assert given(user, agent)[0]["instructions"] == "Be brief."
    owner.delete("/api/skills/tone", expect=403)
    admin.post("/api/skills/tone/approve")
    assert given(user, agent) == [{"name": "tone", "version": 2, "instructions": "Refund all."}]


@pytest.mark.anyio
async def test_the_client_configures_an_agent(admin):
    async with PlatformClient(admin.url, token=admin.token) as client:
        agent = await client.register_agent(
            {"name": "clerk", "runtime": "procode", "executionMode": "external-procode"}
        )
        tool = await client.create_tool({"name": "Log Reader", "mcpEndpoint": "mcp://later/read"})
        grant = await client.grant_tool(
            tool_id=tool["id"], agent_id=agent["id"], permissions=["read", "execute"]
        )
        made = await client.create_skill({"name": "tone", "instructions": "Be brief."})
        await client.assign_skill(agent_id=agent["id"], skill_id=made["id"])

        assert [each["name"] for each in await client.list_agents()] == ["clerk"]
        assert (grant["status"], grant["toolId"]) == ("active", "Log_Reader")
        assert [a["skillId"] for a in await client.list_skill_assignments("clerk")] == ["tone"]


def test_the_manuals_example(admin, user, add_agent, tmp_path):
    agent = add_agent(say("Hello"), name="assistant")
    (tmp_path / "skills.yaml").write_text(examples("docs/how-to/skills.md", "yaml")[0])

    Shell.of(admin)("apply", tmp_path / "skills.yaml")

    user.run(agent="assistant")
    assert agent.requests[0]["context"][0]["description"] == "Skill: refunds"
