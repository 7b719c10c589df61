"""One odd tool, name or page costs nothing else that an MCP server offers."""

import re

import pytest
from jsonschema import Draft202012Validator

from orchestrator.registry.tools.naming import derive_names
from tests.infra.clients.mcp.test_http_faults import answer, scripted
from tests.support.manifests import llm, load
from tests.support.mcp_callers import bearer, failure_of, mcp_client
from tests.support.scripted_tools import serving_bank

IMPORT, OFFERED = "/api/mcp-servers/bank/import", "/api/mcp-servers/bank/tools"
UNASKED = {"agentId": "agent", "requireApproval": False}
ODD_NAMES = ["a.b", "a b", "a_b", "execute", "x" * 65, "x" * 200, "查询", "删除", "café", "a/b"]


def tool(name, **properties):
    return {"name": name, "inputSchema": {"type": "object", "properties": properties}}


def names_in(imported):
    return {t["mcpEndpoint"].split("/", 3)[3]: t["callableName"] for t in imported["items"]}


@pytest.fixture
def bank(admin):
    admin.post("/api/agents", {"name": "agent", "riskClassification": "autonomous"})
    with serving_bank(admin) as bank:
        yield bank


@pytest.fixture
def connect(admin, bank):
    key = admin.post("/api/agents/agent/keys", {})
    return lambda: mcp_client(admin.url, bearer(key), "legacy")


async def test_odd_schemas_work_and_unusable_ones_are_named_beside_them(admin, bank, connect):
    usable = [
        {"name": "absent", "description": None, "annotations": []},
        {"name": "empty", "inputSchema": {}},
        {"name": "either", "inputSchema": {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}},
        {"name": "quoted", "inputSchema": '{"type": "object"}'},
        tool("dangling", a={"$ref": "#/$defs/A"}) | {"outputSchema": {"$ref": "#/$defs/Gone"}},
        tool("booleans", a=True, b=False),
        tool("unchecked") | {"outputSchema": {"type": "strng"}},
    ]
    unusable = [tool("typo", a={"type": "strng"}), {"name": "text", "inputSchema": "words"}]
    bank.tools = [*unusable, None, tool("line\nbreak"), *usable]

    problems = {t["name"]: t["problem"] for t in admin.items(OFFERED) if t["problem"]}
    assert problems.keys() == {"typo", "text", "line\nbreak"}
    assert "/properties/a/type" in problems["typo"]
    warnings = " ".join(admin.post(IMPORT, UNASKED)["warnings"])
    for named in ("'typo'", "'text'", "no name", r"line\nbreak", "#/$defs/Gone", "'unchecked'"):
        assert named in warnings

    async with connect() as client:
        listed = (await client.list_tools()).tools
        assert {each.name for each in listed} == {each["name"] for each in usable}
        for each in listed:
            Draft202012Validator.check_schema(each.input_schema)
            assert all(
                isinstance(s, dict) for s in each.input_schema.get("properties", {}).values()
            )
            assert (await client.call_tool(each.name, {"a": 1})).content[0].text == "paid"
        assert failure_of(await client.call_tool("either", {}))["code"] == "invalid_arguments"
        assert failure_of(await client.call_tool("typo", {}))["code"] == "tool_unavailable"


async def test_older_dialects_are_enforced_by_validation_and_policy(admin, bank, connect):
    amount = {"type": "integer", "minimum": 0, "exclusiveMinimum": True, "nullable": True}
    memo = {"type": "string", "nullable": True}
    returns = {"outputSchema": {"properties": {"memo": memo}}}
    bank.tools = [tool("pay", amount=amount, memo=memo) | returns]
    bank.answers = [{"result": {"content": [], "structuredContent": {"memo": None}}}]
    admin.post(IMPORT, UNASKED)
    admin.policy(
        'forbid (principal, action == Action::"pay", resource) when { context.args.amount > 9 };'
    )

    async with connect() as client:
        paid = await client.call_tool("pay", {"amount": 1, "memo": None})
        assert (paid.is_error, paid.structured_content) == (False, {"memo": None})
        for value, code in [(0, "invalid_arguments"), (10, "denied"), (None, "denied")]:
            assert code in failure_of(await client.call_tool("pay", {"amount": value}))["code"]
    assert len(bank.call_times) == 1


def test_derived_names_are_usable_distinct_and_independent_of_order():
    names = derive_names("Team Notes", ODD_NAMES, {"execute"})

    assert names == derive_names("Team Notes", reversed(ODD_NAMES), {"execute"})
    assert len(set(names.values())) == len(ODD_NAMES)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names.values())
    assert (names["a_b"], names["execute"]) == ("a_b", "Team_Notes_execute")
    assert names["café"].startswith("cafe_")


async def test_every_name_imports_as_shown_and_keeps_its_policy(admin, bank, connect):
    admin.post("/api/tools", {"name": "pay", "mcpEndpoint": "mcp://tools/pay"})
    bank.tools = [tool(name) for name in ["pay", *ODD_NAMES]]
    shown = {each["name"]: each["callableName"] for each in admin.items(OFFERED)}

    imported = admin.post(IMPORT, UNASKED)
    assert names_in(imported) == shown
    assert any("'bank_pay'" in warning for warning in imported["warnings"])

    admin.policy('forbid (principal, action == Action::"bank_pay", resource);')
    admin.delete("/api/tools/pay")
    bank.tools.reverse()
    assert names_in(admin.post(IMPORT, UNASKED)) == shown
    async with connect() as client:
        failed = [name for name in shown.values() if (await client.call_tool(name, {})).is_error]
    assert failed == ["bank_pay"]


def test_registering_a_server_twice_does_not_free_a_tool_from_its_policy(admin, bank):
    bank.tools = [tool("pay"), tool("look")]
    admin.post(IMPORT)
    admin.policy('forbid (principal, action == Action::"pay", resource);')
    admin.post("/api/mcp-servers", {"name": "again", "url": f"{bank.url}/mcp"})

    imported = admin.post("/api/mcp-servers/again/import", UNASKED)

    assert names_in(imported) == {"look": "again_look"}
    assert "would escape" in imported["warnings"][0]
    admin.post("/api/mcp-servers/again/import", {"tools": ["pay"]}, expect=422)


def page(*names, cursor=None):
    return {"result": {"tools": [tool(name) for name in names], "nextCursor": cursor}}


REFUSED = {"error": {"code": -32602, "message": "SECRET"}}


@pytest.mark.parametrize("stateless", [False, True])
@pytest.mark.parametrize(
    ("pages", "names", "warning"),
    [
        ({None: page("a", cursor="1"), "1": page("a", "b")}, "ab", None),
        ({None: page("a", cursor="1"), "1": page("b", cursor="1")}, "ab", "repeats"),
        ({None: page("a", cursor=""), "": page("a", cursor="")}, "a", None),
        ({None: page("a", cursor=""), "": page("b")}, "ab", None),
        ({None: page("a", cursor=""), "": REFUSED}, "a", None),
        ({None: page(cursor=2), 2: page("b")}, "b", None),
        ({None: page("a", cursor="1"), "1": {"result": {"tools": None}}}, "a", None),
        ({None: page("a", cursor="1"), "1": REFUSED}, "a", "JSON-RPC error -32602"),
    ],
)
async def test_odd_paging_keeps_what_the_server_gave(stateless, pages, names, warning):
    def script(request):
        if request["verb"] != "POST":
            return 405, {}, ""
        return answer(request, **pages[request.get("params", {}).get("cursor")])

    async with scripted(script, stateless=stateless) as (clients, server, _):
        listed = await clients.list_tools(server)

    assert [each.name for each in listed] == list(names)
    assert [warning in each for each in listed.warnings] == ([True] if warning else [])
    assert "SECRET" not in str(listed.warnings)


def test_a_tool_that_is_defined_twice_is_read_only_only_if_both_say_so(admin, bank):
    bank.tools = [tool("pay"), tool("pay") | {"annotations": {"readOnlyHint": True}}]

    imported = admin.post(IMPORT, {"agentId": "agent"})

    assert "more than once" in imported["warnings"][0]
    assert admin.items("/api/tools/pay/grants")[0]["conditions"]["requireApproval"]


def test_a_manifest_takes_a_whole_server_under_names_that_models_accept(admin, bank, model):
    bank.tools = [tool(name) for name in ODD_NAMES] + [tool("typo", a={"type": "strng"})]
    shown = {each["callableName"] for each in admin.items(OFFERED) if not each["problem"]}
    load(admin, llm(model, "chat", tools=[{"kind": "mcp", "server": "bank"}]))

    assert admin.run(agent="chat")["status"] == "completed"
    assert {each["function"]["name"] for each in model.requests[-1]["tools"]} == shown
    listings = bank.listings
    admin.run(agent="chat")
    assert bank.listings == listings
