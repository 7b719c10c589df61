import asyncio
import json
from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML
from sqlalchemy import text
from starlette.responses import Response

from orchestrator.domain.errors import Invalid
from orchestrator.infra.db.database import Database
from orchestrator.registry.memory_settings.resources import MemorySettings
from orchestrator.registry.memory_settings.tables import MemorySettingSpec
from orchestrator.registry.tools.memory_tools import MEMORY_TOOLS
from tests.engine.delegation.test_delegation import invoke
from tests.governance.budgets.test_budgets import database_url
from tests.support.agents import call, echo_results
from tests.test_docs import examples


def does_as_told(body):
    if len(body["messages"]) > 1:
        return echo_results(body)
    return call(*json.loads(body["messages"][0]["content"]))


@pytest.fixture
def remembering(admin, add_agent):
    """Adds an agent that holds every memory tool."""
    for tool in MEMORY_TOOLS:
        admin.tool(tool, server="orchestrator")

    def add(name="agent", *steps):
        add_agent(*(steps or [does_as_told]), name=name)
        for tool in MEMORY_TOOLS:
            admin.grant(tool, name)

    return add


def use(caller, tool, agent="agent", on_behalf_of=None, **arguments):
    run = caller.run(json.dumps([f"memory_{tool}", arguments]), agent, onBehalfOf=on_behalf_of)
    return json.loads(run["output"])


def contents(entries):
    return [entry["content"] for entry in entries]


def recall(caller, query="tea", **more):
    return contents(use(caller, "search", query=query, **more)["entries"])


def bring_in(caller, *entries, **options):
    return caller.post("/api/memory/import", {"entries": entries}, **options)


def test_each_scope_is_recalled_only_by_those_who_share_it(admin, user, remembering, configure):
    remembering()
    remembering("other")
    configure(agentId="agent", groups=["care"], writes=["user", "agent", "group", "tenant"])
    stranger, service = admin.user("stranger"), admin.user("shop", "service")

    for scope in ("user", "agent", "tenant"):
        use(user, "store", content=f"{scope} likes teas", scope=scope)
    shared = use(user, "store", content="group likes teas", scope="group", group="care")

    def scopes(caller, **how):
        return sorted(found.split()[0] for found in recall(caller, "Who wants some tea?", **how))

    assert scopes(user) == ["agent", "group", "tenant", "user"]
    assert scopes(user, agent="other") == ["tenant", "user"]
    assert scopes(stranger) == ["agent", "group", "tenant"]
    assert scopes(service, on_behalf_of="requester", scope="user") == []
    assert use(user, "forget", "other", **shared) == {"found": False}
    assert use(user, "store", content="group likes teas", scope="group", group="care") == shared
    assert use(user, "forget", **shared) == {"found": True}
    assert len(user.items("/api/memory")) == 3


def test_writes_need_the_grant_the_setting_and_the_policy(
    admin, user, remembering, add_agent, configure
):
    remembering()
    add_agent(does_as_told, name="ungranted")
    (id,) = bring_in(admin, {"content": "Tea at five", "scope": "tenant"})["ids"]

    def refusal(tool="store", **arguments):
        error = use(user, tool, **arguments)["error"]
        return f"{error['code']}: {error['message']}"

    assert refusal("search", agent="ungranted", query="tea").startswith("denied")
    assert "`writes`" in refusal(content="x", scope="tenant")
    assert "`writes`" in refusal("forget", id=id)
    assert "`content`" in refusal(content="x\0", scope="user")
    configure(writes=["group", "tenant"], groups=["care"])
    assert "one of yours: care" in refusal(content="x", scope="group", group="board")
    admin.policy(
        'forbid (principal, action == Action::"memory_store", resource) '
        'when { context.args.scope == "tenant" };'
    )
    assert refusal(content="x", scope="tenant").startswith("denied")
    assert contents(admin.items("/api/memory")) == ["Tea at five"]


def test_a_sub_agent_has_only_the_groups_and_writes_of_its_whole_chain(
    admin, user, remembering, configure
):
    remembering()
    configure(agentId="agent", groups=["care", "board"], writes=["tenant"])
    bring_in(
        admin, *({"content": f"{g} tea", "scope": "group", "group": g} for g in ("care", "board"))
    )

    def passes_it_on(body):
        said, *later = body["messages"]
        return echo_results(body) if later else invoke("agent", message=said["content"])

    remembering("boss", passes_it_on)
    configure(agentId="boss", groups=["care"])
    admin.post("/api/agents/boss/delegates", {"agentId": "agent"})

    def reply(tool, **arguments):
        return user.run(json.dumps([tool, arguments]), "boss")["output"]

    found = reply("memory_search", query="tea")
    assert "care tea" in found
    assert "board tea" not in found
    assert "may not change memory" in reply("memory_store", content="x", scope="tenant")


def test_search_by_meaning_follows_the_model_and_outlives_its_failure(
    admin, user, remembering, configure, model
):
    remembering()
    filler = ({"content": f"Filler {n}"} for n in range(500))
    bring_in(user, {"content": "Drinks oolong"}, *filler)
    bring_in(admin, {"content": "Oolong for the administrator"})
    assert recall(user) == []
    setting = configure(embeddingModel=model.spec())
    model.embed = lambda said: [1, 1e-60] if said in ("tea", "Drinks oolong") else [0, 1]

    assert "older entries" in use(user, "search", query="tea")["note"]
    found = use(user, "search", query="tea", limit=1)
    assert (contents(found.pop("entries")), found) == (["Drinks oolong"], {})
    embedded = [said for _, body in model.requests for said in body["input"] if said != "tea"]
    assert len(embedded) == len(set(embedded)) == 501
    assert admin.get("/api/usage")["total"]["totalTokens"] == 501 + len(model.requests)

    user.post("/api/memory/erase", {"scope": "user"})
    bring_in(user, {"content": "Drinks oolong"}, {"content": "Drives a van"})
    assert recall(user, limit=1) == ["Drinks oolong"]
    admin.patch(f"/api/memory-settings/{setting['id']}", {"embeddingModel": model.spec("wider")})
    model.embed = lambda said: [0, 0, 1] if said in ("tea", "Drives a van") else [0, 1, 0]
    assert recall(user, limit=1) == ["Drives a van"]

    model.reply = Response(status_code=500)
    found = use(user, "search", query="oolong")
    assert contents(found["entries"]) == ["Drinks oolong"]
    assert "by words alone" in found["note"]


def test_an_embedding_model_is_refused_where_pgvector_cannot_be_had(serve):
    spec = MemorySettingSpec(embedding_model={"provider": "openai", "name": "any"})

    async def save_without_the_right():
        database = Database(database_url(serve).removesuffix("postgres") + "template1")
        try:
            async with database.transaction() as tx:
                await tx.execute(text("set local role pg_read_all_data"))
                await MemorySettings().resolve(SimpleNamespace(tx=tx), spec)
        finally:
            await database.engine.dispose()

    with pytest.raises(Invalid, match="needs pgvector"):
        asyncio.run(save_without_the_right())


def test_neighbours_follow_relations_both_ways_and_stop_at_the_depth(admin, user, remembering):
    remembering()

    def edge(entity, target):
        return {"entity": entity, "relation": "depends on", "target": target}

    use(user, "relate", scope="user", **edge("Checkout", "Payments"))
    bring_in(
        user,
        *(edge("shop", "CHECKOUT"), edge("payments", "bank"), edge("bank", "vault")),
        edge("payments", "shop"),
        {"entity": "Bank", "content": "Closed on Sundays"},
    )
    bring_in(admin, edge("checkout", "the administrator's"))

    near, far = (use(user, "neighbours", entity="checkout", depth=depth) for depth in (1, 2))

    distances = {"checkout": 0, "payments": 1, "shop": 1}
    assert {each["name"]: each["distance"] for each in near["entities"]} == distances
    assert {each["name"]: each["distance"] for each in far["entities"]} == distances | {"bank": 2}
    assert (len(near["relations"]), len(far["relations"])) == (2, 4)
    assert (near["facts"], contents(far["facts"])) == ([], ["Closed on Sundays"])
    bring_in(user, *(edge("hub", f"spoke {n}") for n in range(201)))
    hub = use(user, "neighbours", entity="hub", depth=3)
    assert (len(hub["relations"]), hub["hasMore"], far["hasMore"]) == (200, True, False)


def test_people_list_import_and_erase_their_own_and_the_trail_holds_no_content(admin, user):
    service, auditor = admin.user("shop", "service"), admin.user("auditor", "auditor")
    tea = {"content": "Likes green tea"}

    first = bring_in(user, tea, tea, {"content": "Likes rain"})
    assert (first["added"], bring_in(user, tea)) == (2, {"ids": first["ids"][:1], "added": 0})
    bring_in(service, {"content": "A customer", "userId": "requester"})
    bring_in(admin, {"content": "Is on leave", "userId": "requester"})
    for caller, entry, status in [
        (user, tea | {"userId": "auditor"}, 403),
        (service, tea | {"ownerId": "requester"}, 403),
        (user, tea | {"scope": "tenant"}, 403),
        (admin, tea | {"scope": "agent", "agentId": "missing"}, 422),
        (admin, tea | {"scope": "group"}, 422),
        (user, {"entity": "a", "relation": "knows"}, 422),
        (user, {"content": "x" * 4001}, 422),
    ]:
        refused = bring_in(caller, {"content": "Not kept"}, entry, expect=status)
        assert "entries.1" in refused["detail"]

    assert contents(user.items("/api/memory", limit=2)) == [
        "Is on leave",
        "Likes rain",
        tea["content"],
    ]
    assert contents(auditor.items("/api/memory", q="liked teas")) == [tea["content"]]
    assert len(auditor.items("/api/memory")) == 4
    auditor.delete(f"/api/memory/{first['ids'][0]}", expect=404)
    user.delete(f"/api/memory/{first['ids'][0]}")
    admin.post("/api/memory/erase", {}, expect=422)
    assert service.post("/api/memory/erase", {"userId": "requester"}) == {"erased": 1}
    assert admin.post("/api/memory/erase", {"userId": "requester"}) == {"erased": 2}
    changes = [event["data"] for event in admin.audit(type="config:change")]
    counts = [(data["action"], data["count"]) for data in changes if data["resource"] == "memory"]
    assert counts == [("imported", n) for n in (2, 1, 1)] + [("erased", n) for n in (1, 1, 2)]
    assert "Likes" not in json.dumps(changes)


def test_the_manuals_example_applies_and_settings_go_with_their_agent(admin, configure):
    admin.post("/api/agents", {"name": "support"})
    example = YAML().load(examples("docs/how-to/memory.md", "yaml")[0])

    admin.post("/api/apply", {"resources": example})

    again = admin.post("/api/apply", {"resources": example})
    assert {change["action"] for change in again["changes"]} == {"unchanged"}
    path, embedding = "/api/memory-settings", example["memorySettings"][0]["embeddingModel"]
    admin.patch(f"{path}/agent.support", {"embeddingModel": embedding}, expect=422)
    admin.delete("/api/agents/support")
    assert [setting["id"] for setting in admin.items(path)] == ["tenant"]
