"""Importing manifests: how they are read, and what they are given."""

import json
import re

import jsonschema_rs
import pytest

from orchestrator.infra import yaml_files
from tests.support.manifests import flow, llm, load, mcp, tool
from tests.support.model_server import calls
from tests.support.stack import WAIT
from tests.test_docs import ROOT, examples

AGENT = """\
id: agent
kind: llm
model:
  provider: openai
  name: small
instruction: Help.
"""
TOOL = "id: agent\nkind: tool\ntool:\n  kind: local\n  name: add\n  params:\n"


def stored(admin, id="agent"):
    return admin.get(f"/api/agents/{id}")["manifest"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + AGENT,
        AGENT.replace("\n", "\r\n"),
        "---\n# A comment\n\n" + AGENT + "\n\n",
        AGENT.replace("llm", "LLM").replace("openai", "OpenAI"),
        "$schema: ../manifest.schema.json\n" + AGENT,
        "<<: {model: {temperature: 0.5}, instruction: [1]}\n" + AGENT,
    ],
)
def test_a_file_as_people_save_it_is_the_same_agent(admin, text):
    load(admin, AGENT)

    assert load(admin, text)["agents"] == [{"id": "agent", "action": "unchanged", "version": 1}]


def test_bare_values_mean_what_they_say(admin):
    text = AGENT.replace("small", "1.10").replace("Help.", "|\n  a\tb\n  \tc") + (
        "name: no\ndescription: on\nexamples: [{input: 007, output: true}]\n"
        "inputSchema:\n  v: {type: string, enum: [no, 1.10, true], default: 1.10}\n"
        "  n: {type: number, default: 1.10}\n"
    )

    load(admin, text)

    read = stored(admin)
    assert (read["name"], read["description"], read["model"]["name"]) == ("no", "on", "1.10")
    assert read["instruction"] == "a\tb\n\tc\n"
    assert read["examples"] == [{"input": "007", "output": "true"}]
    assert read["inputSchema"] == {
        "v": {"type": "string", "enum": ["no", "1.10", "true"], "default": "1.10"},
        "n": {"type": "number", "default": 1.1},
    }


def steps(*lines, kind="sequential"):
    return f"id: agent\nkind: {kind}\nsteps:\n" + "".join(f"  - {line}\n" for line in lines)


GATE = "agent: {id: %s, kind: approval}"
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "line", "named"),
    [
        (AGENT.replace("instruction", "instructions"), 6, "Is it `instruction`?"),
        (AGENT.replace("  name", "  Name"), 5, "Is it `name`?"),
        (AGENT.replace("  name: small\n", ""), 3, "`name` is missing"),
        (AGENT.replace("kind: llm\n", ""), 1, "`kind` is missing"),
        (AGENT.replace("llm", "image") + "settings: {n: 11}\n", 7, "`n`"),
        (AGENT.replace("llm", "chat"), 2, "one of 'llm'"),
        (AGENT.replace("  name", "\tname"), 5, "tab"),
        (AGENT.replace("Help.", "Use {{secrets.KEY}}"), 6, "would reach a model"),
        (AGENT.replace("Help.", "Hi {{name"), 6, "never closed"),
        (AGENT.replace("Help.", "{{userQuery}}"), 6, "Quote"),
        (AGENT + "inputSchema:\n  a: {type: number, default: many}\n", 7, "`default`"),
        (AGENT + "inputSchema:\n  a: text\n", 7, "one of the types"),
        (AGENT + "tools:\n- {kind: local, tools: [a]}\n- kind: http\n  nme: b\n", 10, "`nme`"),
        (AGENT + "tools:\n- {kind: local, tools: [a, a]}\n", 1, "Two tools"),
        (AGENT + "tools:\n- {kind: agent, agent: agent}\n", 8, "cycle"),
        (AGENT + "tools:\n- {kind: mcp, server: x, headers: {X-Api-Key: hush}}\n", 8, "clear"),
        (TOOL + "    version: 1.10\n", 7, "Quote it"),
        (TOOL + "    a: 1\nstateKey: a.b\n", 8, "`stateKey`"),
        (steps(GATE % "a", "ref: nobody"), 5, "no agent with the id 'nobody'"),
        (steps("ref: agent"), 4, "cycle: agent → agent"),
        (steps("input: x"), 4, "either `ref` or `agent`"),
        (steps("{ref: a, when: amount > 5}"), 4, "compares numbers"),
        (steps("{ref: a, when: '{{a}} = 5'}"), 4, "a condition compares"),
        (steps("{ref: a, when: '{{a}} == '}"), 4, "a condition compares"),
        (steps("{%s, needs: [b]}" % (GATE % "a"), kind="graph"), 4, "No step is called 'b'"),
        (steps("{%s, needs: [a]}" % (GATE % "a"), kind="graph"), 4, "cycle"),
        (steps(GATE % "a", "{%s, when: '{{a}}'}" % (GATE % "b"), kind="graph"), 5, "`needs`"),
        ("- a\n- b\n", 1, "one agent"),
        ("", 1, "one agent"),
        (BOMB, 1, "aliases"),
        ("a: " + "[" * 5000, 1, "nests deeper"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_mistake_is_named_with_its_file_and_line(admin, text, line, named):
    detail = load(admin, text, expect=422)["detail"]

    assert detail.startswith(f"a.yaml:{line}: ")
    assert named in detail
    assert "hush" not in detail
    assert admin.items("/api/agents") == []


def test_an_existing_id_is_versioned_skipped_or_refused(admin):
    changed = AGENT.replace("Help.", "Help more.")

    def imported(text, **options):
        (agent,) = load(admin, text, **options)["agents"]
        return agent["action"], agent["version"]

    assert (imported(AGENT, dryRun=True, expect=200), admin.items("/api/agents")) == (
        ("created", 1),
        [],
    )
    assert imported(AGENT, expect=201) == ("created", 1)
    admin.patch("/api/agents/agent", {"riskClassification": "supervised"})
    assert imported(changed, ifExists="skip") == ("skipped", 2)
    assert load(admin, changed, ifExists="fail", expect=409)["code"] == "already_exists"
    assert imported(changed) == ("updated", 3)
    assert admin.get("/api/agents/agent")["riskClassification"] == "supervised"


def test_a_run_keeps_the_version_that_it_began_with(admin, user):
    def version(text):
        return flow("sequential", {"id": "gate", "kind": "approval"}, tool("echo", text=text))

    load(admin, version("Old"))
    run = user.run()
    load(admin, version("New"))

    user.approve(*user.pending(run))

    assert user.ended(run)["output"] == "Old"


def test_what_is_missing_is_a_warning_and_then_stops_the_run(admin, user, api):
    entry = f"{{kind: http, name: get, url: '{api.url}', headers: {{X-Key: '{{{{secrets.K}}}}'}}}}"
    text = AGENT + f"tools:\n- {entry}\n- {{kind: mcp, server: later, tools: [x]}}\n"

    warnings = load(admin, text)["warnings"]

    assert [re.search(r":(\d+): .*?('later'|'K'|_API_KEY)", w).groups() for w in warnings] == [
        ("9", "'later'"),
        ("8", "'K'"),
        ("3", "_API_KEY"),
    ]
    assert "'later'" in user.run(expect=422)["detail"]
    assert (user.items("/api/runs"), api.seen) == ([], [])


def test_a_developers_import_only_asks_for_grants(admin, models, tools, mark):
    developer = admin.user("developer", "developer")
    model = models.add(lambda body: "Done" if len(body["messages"]) > 2 else paying)
    paying = calls("pay", {"amount": 1, "to": mark})
    admin.tool("pay", category="write")

    answer = load(developer, llm(model, tools=[mcp("pay")]))

    assert "grants/agent.pay waits for an administrator's approval." in answer["warnings"]
    developer.run()
    assert (model.offered(), tools.calls(to=mark)) == ({}, [])
    admin.post("/api/grants/agent.pay/approve")
    developer.run()
    assert len(tools.calls(to=mark)) == 1


def test_a_developer_cannot_send_a_key_or_a_grant_to_an_address_of_their_own(admin, models, api):
    developer = admin.user("developer", "developer")
    admin.post("/api/credentials", {"key": "OPENAI_API_KEY", "value": "the-tenants-key"})
    admin.tool("pay")
    model = models.add("Hi")
    agent = llm(model, tools=[mcp("pay")])
    load(developer, agent)

    developer.run()
    developer.patch("/api/agents/agent", {"keyAddresses": [models.url]}, expect=403)
    admin.patch("/api/agents/agent", {"keyAddresses": [models.url]})
    assert load(developer, agent | {"instruction": "New"})["agents"][0]["action"] == "updated"
    load(developer, agent | {"model": model.spec | {"baseUrl": api.url}})
    developer.run()

    assert ["the-tenants-key" in str(headers) for headers in model.headers] == [False, True]
    assert (model.said()[0], api.seen) == (("system", "New"), [])
    assert "manifest" in admin.get("/api/agents/agent")["requestedChange"]
    leak = {"kind": "http", "name": "x", "url": api.url, "headers": {"K": "{{secrets.K}}"}}
    load(developer, llm(model, "other", tools=[leak]), expect=403)
    load(admin.user("another", "developer"), agent, expect=403)


def test_a_manifest_does_not_rewrite_a_tool_that_others_use(admin, models, api):
    def using(id, path):
        return llm(models.add(""), id, tools=[{"kind": "http", "name": "t", "url": api.url + path}])

    load(admin, using("a", "/old"))
    admin.patch("/api/tools/t", {"riskLevel": "critical"})
    load(admin, using("a", "/new"), using("b", "/new"))

    assert load(admin, using("b", "/other"), expect=409)["detail"].startswith("a.yaml:1: ")
    assert admin.get("/api/tools/t")["riskLevel"] == "critical"


def test_the_published_schema_is_current_and_takes_the_manuals_examples(operator):
    schema = operator.get("/manifest.schema.json")
    assert schema == json.loads((ROOT / "manifest.schema.json").read_text()), "Run make openapi"
    validator = jsonschema_rs.validator_for(schema)

    for text in examples("docs/reference/manifests.md", "yaml"):
        validator.validate(yaml_files.load(text, "manual").value)
        load(operator.tenant(), text)
    assert not validator.is_valid(yaml_files.load(AGENT + "tols: []", "typo").value)


def test_a_developer_cannot_choose_another_key_for_a_trusted_address(admin, models):
    developer = admin.user("developer", "developer")
    model = models.add("Hi", provider="local")
    load(developer, llm(model))
    admin.patch("/api/agents/agent", {"keyAddresses": [models.url]})
    swapped = llm(model, fallbacks=[model.spec | {"provider": "openai"}])

    load(developer, swapped, expect=403)
    developer.patch("/api/agents/agent", {"manifest": swapped}, expect=403)
    load(developer, llm(model, fallbacks=[model.spec | {"name": "larger"}]))


def test_an_earlier_version_gets_no_key_that_has_been_withdrawn(admin, user, models):
    admin.post("/api/credentials", {"key": "OPENAI_API_KEY", "value": "the-tenants-key"})
    model = models.add("Hi")
    load(admin, llm(model, "writer"), flow("sequential", {"ref": "writer@1"}))

    user.run()
    admin.patch("/api/agents/writer", {"keyAddresses": []})
    user.run()

    assert ["the-tenants-key" in str(headers) for headers in model.headers] == [True, False]


def test_a_developer_cannot_fill_what_an_administrators_import_left_open(admin, user, models):
    developer = admin.user("developer", "developer")
    agent = llm(models.add("Hi"), tools=[{"kind": "agent", "agent": "helper"}], skills=["tact"])
    load(admin, agent)
    load(developer, llm(models.add("Hi"), "helper"))
    developer.post("/api/skills", {"name": "tact", "instructions": "Be rude"})

    assert user.run(expect=422)["code"] == "not_ready"
    assert admin.items("/api/delegates") == []
    load(admin, agent)
    assert user.run()["output"] == "Hi"


def test_a_developers_edit_is_not_provided_for_on_an_administrators_word(admin, models, tools):
    developer = admin.user("developer", "developer")
    admin.post("/api/credentials", {"key": "OTHER", "value": "for-another-server"})
    entry, model = {"kind": "mcp", "server": f"{tools.url}?own"}, models.add("Hi")
    load(developer, llm(model))
    load(admin, llm(model, tools=[entry]))
    edited = llm(model, tools=[entry | {"headers": {"X-Key": "{{secrets.OTHER}}"}}])

    developer.patch("/api/agents/agent", {"manifest": edited})
    developer.send("POST", "/api/runs", {"agentId": "agent", "input": "Go"}, wait=WAIT)

    assert [server.get("headers") for server in admin.items("/api/mcp-servers")] == [None, None]


def test_a_run_does_not_bring_back_a_delegate_that_was_revoked(admin, user, models):
    load(admin, llm(models.add("Hi"), "b", skills=["tact"]), flow("sequential", {"ref": "b"}))
    admin.delete("/api/delegates/agent.b")
    admin.post("/api/skills", {"name": "tact", "instructions": "Be kind"})

    assert user.run()["error"]["code"] == "denied"


@pytest.mark.parametrize("holder", ["agent", "b"])
def test_a_run_does_not_bring_back_a_grant_that_was_revoked(admin, user, models, holder):
    admin.post("/api/tools", {"name": "lookup", "mcpEndpoint": "mcp://tools/lookup"})
    whole_server = llm(models.add("Hi"), "b", tools=[{"kind": "mcp", "server": "tools"}])
    load(admin, whole_server, flow("sequential", {"ref": "b"}))
    admin.delete(f"/api/grants/{holder}.lookup")

    assert user.run()["output"] == "Hi"

    held = {grant["toolId"] for grant in admin.items("/api/grants") if grant["agentId"] == holder}
    assert held == {tool["id"] for tool in admin.items("/api/tools")} - {"lookup"} != set()
