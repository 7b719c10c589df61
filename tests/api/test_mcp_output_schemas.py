"""No result makes an official client throw over a tool's output schema."""

import jsonschema
import pytest
from starlette.responses import Response

from orchestrator.api.mcp.output_schemas import NOTICE, fit, published_schema
from orchestrator.domain.calls import MAX_RESULT_BYTES, ToolResult
from orchestrator.domain.segments import OfferedTool
from tests.support.mcp_callers import AT_ONCE, GENERATIONS, bearer, mcp_client, new_agent_key
from tests.support.scripted_tools import PAID, serving_bank
from tests.support.typescript_mcp_client import typescript_client

RECEIPT = {
    "type": "object",
    "properties": {
        "state": {"enum": ["paid", "merger", "takeover"]},
        "at": {"$ref": "#/$defs/time"},
        "pair": {"prefixItems": [{"type": "string"}], "items": {"type": "integer"}},
    },
    "required": ["state", "at"],
    "additionalProperties": False,
    "$defs": {"time": {"type": "string", "format": "date-time"}},
}
# The TypeScript client would refuse both `at` and `pair` under the server's own schema.
WHOLE = {"state": "paid", "at": "yesterday", "pair": ["a", 1]}


def answer(structured, text="paid"):
    content = [{"type": "text", "text": text}]
    return {"result": {"content": content, "structuredContent": structured}}


@pytest.fixture
def key(admin):
    return new_agent_key(admin)


@pytest.fixture
def bank(admin, key):
    with serving_bank(admin) as bank:
        bank.redefine(outputSchema=RECEIPT)
        admin.tool("pay", "bank")
        admin.grant("pay")
        yield bank


@pytest.fixture(params=[*GENERATIONS, "typescript"])
async def pay(request, admin, key, bank):
    """Pays through a client that has listed the tools, and returns the result as JSON."""
    if request.param == "typescript":
        with typescript_client(admin.url, key) as client:
            assert "state" in client.tools[0]["outputSchema"]["properties"]

            async def pay(amount, **meta):
                return client.call("pay", {"amount": amount}, **meta)

            yield pay
        return

    async def pay(amount, **meta):
        async with mcp_client(admin.url, bearer(key), request.param) as client:
            assert "state" in (await client.list_tools()).tools[0].output_schema["properties"]
            result = await client.call_tool("pay", {"amount": amount}, meta=meta)
        return result.model_dump(by_alias=True)

    yield pay


async def test_a_write_that_ran_is_a_success_whatever_became_of_its_result(admin, bank, pay):
    for word, action in (("merger", "redact"), ("takeover", "block")):
        rule = {"detector": "patterns", "patterns": [word], "stages": ["results"]}
        admin.post("/api/guardrails", {"name": action, "action": action, **rule})
    bank.answers = [
        answer(WHOLE),
        answer(WHOLE | {"state": "merger"}),
        answer(WHOLE | {"state": "takeover"}),
        answer({"state": "paid"}),
        answer(WHOLE, "x" * MAX_RESULT_BYTES),
        PAID,
        Response(status_code=500),
    ]

    results = [await pay(amount) for amount in range(6)]
    pending = await pay(6, **AT_ONCE)
    (surface,) = admin.items("/api/surfaces", status="pending")
    admin.answer(surface, selected=["succeeded"])
    results.append(await pay(6))

    assert pending["isError"]
    assert "approval_pending" in pending["content"][0]["text"]
    assert not any(result.get("isError") for result in results)
    whole, redacted, *others = (result["structuredContent"] for result in results)
    assert whole == WHOLE
    assert redacted.keys() == {"at", "pair", NOTICE}
    assert [list(each) for each in others] == [[NOTICE]] * 5
    assert all("do not repeat" in each[NOTICE] for each in (redacted, *others))
    assert "merger" not in str(results)
    assert "takeover" not in str(results)
    assert len(bank.call_times) == 7


NODE = {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}, "required": ["id"]}
CHOICE = {"oneOf": [{"type": "string", "pattern": "^a"}, {"type": "string", "pattern": "^b"}]}


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"$ref": "#/$defs/node", "$defs": {"node": NODE}}, {"id": 1, "next": {"id": 2}}),
        ({"type": "object", "properties": {"a": CHOICE, "b": True}}, {"a": "ab", "b": 1}),
        (
            {
                "type": "object",
                "properties": {"a": CHOICE, "b": {"$ref": "#/properties/a/oneOf/0"}},
            },
            {"b": "a"},
        ),
        (
            {
                "type": "object",
                "anyOf": [{"required": ["a"]}],
                "properties": {"a": {"$ref": "#/anyOf/0"}},
            },
            {"a": {"a": 1}},
        ),
        (
            {"type": "object", "patternProperties": {"^x": {}}, "additionalProperties": False},
            {"x1": 1},
        ),
        ({"type": "object", "allOf": [{"$ref": "#"}]}, {}),
        (
            {"type": "object", "properties": {"a": {"pattern": "\\p{L}"}}, "maxProperties": 1},
            {"a": "é"},
        ),
    ],
)
def test_a_published_schema_accepts_the_tools_own_results_and_the_notice(schema, value):
    tool = OfferedTool("tool", "", {}, output_schema=schema)

    assert fit(ToolResult(structured=value), tool).structured == value
    for given in (value, None, [1], {"a": 5, "next": 5}):
        jsonschema.validate(
            fit(ToolResult(structured=given), tool).structured, published_schema(tool)
        )


def test_a_schema_of_anything_but_an_object_is_not_published():
    tool = OfferedTool("tool", "", {}, output_schema={"type": "array"})

    assert published_schema(tool) is None
    assert fit(ToolResult(structured=[1]), tool).structured == [1]
