"""Each key of a manifest takes effect, or is refused by name."""

import json
from types import SimpleNamespace

import pytest

from orchestrator.domain.errors import Invalid
from orchestrator.registry.manifests import loader
from orchestrator.registry.manifests.shapes import Shape
from tests.support.manifests import flow, llm, load, tool
from tests.support.model_server import calls
from tests.support.model_streams import Turn

MODEL = SimpleNamespace(spec={"provider": "openai", "name": "small"})
STEP = tool("echo", text="Hi")


def with_policy(model, id="agent", keys=None, **policy):
    memory = {"mode": "read-write", "writePolicy": policy}
    return llm(model, id, resources={"memory": memory}, **keys or {})


def calling(api, id="agent", **keys):
    entry = {"kind": "http", "name": "orders", "url": api.url, **keys}
    return {"id": id, "kind": "tool", "tool": entry}


@pytest.mark.parametrize(
    ("manifest", "named"),
    [
        (with_policy(MODEL, ancestorPromotion="all"), "ancestorPromotion"),
        (with_policy(MODEL, scopes=["user"]), "scopes"),
        (flow("sequential", STEP, maxIterations=3), "`maxIterations` needs `until`"),
        (flow("sequential", STEP, onMaxIterations="continue"), "`onMaxIterations` needs"),
        (flow("sequential", {"agent": STEP, "version": 2}), "`version`"),
        (llm(MODEL, fallbacks=[MODEL.spec | {"maxRetries": 1}]), "`maxRetries`"),
        (llm(MODEL) | {"model": MODEL.spec | {"topK": 5}}, "`topK`"),
        (llm(MODEL) | {"model": {"provider": "anthropic", "name": "a", "seed": 1}}, "`seed`"),
        (llm(MODEL, inputSchema={"n": {"type": "number", "maximun": 5}}), "Is it `maximum`?"),
    ],
)
def test_a_key_that_could_have_no_effect_is_refused(manifest, named):
    with pytest.raises(Invalid) as refused:
        loader.read(json.dumps(manifest), "a.yaml")

    assert named in refused.value.detail


def test_max_bounds_the_length_of_a_text_or_a_list():
    for kind, long in (("string", "abc"), ("array", [1, 2, 3])):
        shape = Shape({"field": {"type": kind, "max": 2}})
        assert shape.complaint_about({"field": long})
        assert shape.complaint_about({"field": long[:2]}) is None


def test_top_k_reaches_a_compatible_server(admin, user, models):
    model = models.add("Hi")
    load(admin, llm(model) | {"model": model.spec | {"topK": 5}})

    user.run()

    assert model.requests[0]["top_k"] == 5


@pytest.mark.parametrize(
    ("promotion", "scopes"),
    [("none", {"user"}), ("parent", {"user", "agent"}), ("ancestors", {"user", "agent", "tenant"})],
)
def test_the_write_policy_narrows_the_memory_settings(admin, user, models, promotion, scopes):
    every = ["user", "agent", "tenant"]
    admin.post("/api/memory-settings", {"writes": every})
    storing = [(scope, "memory_store", {"content": "Tea", "scope": scope}) for scope in every]
    model = models.add(Turn(calls=storing), "Done")
    load(admin, flow("sequential", with_policy(model, "note", ancestorPromotion=promotion)))

    assert user.run()["output"] == "Done"

    assert {entry["scope"] for entry in admin.items("/api/memory")} == scopes


def test_the_write_policy_holds_for_the_agents_that_are_invoked(admin, user, models):
    admin.post("/api/memory-settings", {"writes": ["user", "tenant"]})
    writer = models.add(calls("memory_store", {"content": "Tea", "scope": "tenant"}), "Done")
    boss = models.add(calls("invoke_writer", {"message": "Note it"}), "Done")
    load(
        admin,
        llm(writer, "writer", resources={"memory": {"mode": "read-write"}}),
        with_policy(boss, keys={"tools": [{"kind": "agent", "agent": "writer"}]}, descendants=True),
    )

    user.run()

    assert "`writePolicy`" in writer.said()[-1][1]
    assert admin.items("/api/memory") == []


def test_a_higher_risk_holds_for_a_tool_that_exists(admin, user, api):
    load(admin, calling(api), calling(api, "other"))

    load(admin, calling(api, riskLevel="critical"))

    assert (user.run()["status"], api.seen) == ("awaiting_input", [])


def test_a_higher_risk_that_cannot_be_set_is_refused(admin, api):
    developer = admin.user("developer", "developer")
    load(admin, calling(api, "other"))

    refusal = load(developer, calling(api, riskLevel="critical"), expect=409)
    assert "`riskLevel`" in refusal["detail"]

    admin.patch("/api/agents/other", {"manifest": calling(api, "other", riskLevel="critical")})
    assert "`riskLevel`" in admin.run(agent="other", expect=422)["detail"]


def test_a_changed_rating_is_adopted_and_an_administrators_stays(admin, api):
    def rating(**keys):
        load(admin, calling(api, **keys))
        registered = admin.get("/api/tools/orders")
        return registered.get("category"), registered["idempotent"], registered["timeoutSeconds"]

    assert rating() == (None, False, 60)
    assert rating(category="read-only", timeoutMs=5000) == ("read-only", False, 5)
    assert rating(idempotent=True) == (None, True, 5)
    admin.patch("/api/tools/orders", {"idempotent": False})
    assert rating(idempotent=True) == (None, False, 5)
    refusal = load(admin, calling(api, "other", category="read-only"), expect=409)
    assert "`category`" in refusal["detail"]


def test_headers_that_would_not_be_sent_are_refused(admin):
    entry = {"kind": "mcp", "server": "tools", "tools": ["echo"], "headers": {"X-Shop": "7"}}

    assert "`headers`" in load(admin, llm(MODEL, tools=[entry]), expect=409)["detail"]
