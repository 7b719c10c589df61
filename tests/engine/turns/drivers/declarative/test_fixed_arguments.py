"""An argument that a manifest fixes is never left out because its value is missing."""

import pytest

from tests.support.manifests import flow, llm, load, mcp, tool
from tests.support.model_server import calls


@pytest.mark.parametrize("way", ["tool step", "in a text", "in a step's input", "for a model"])
def test_a_missing_value_fails_the_run_and_calls_nothing(admin, user, models, tools, mark, way):
    model = models.add(calls("pay", {"amount": 1}), "Paid")
    in_text = f"{mark}{{{{customer.id}}}}"
    manifests = {
        "tool step": tool("pay", "agent", amount=1, to="{{customer.id}}"),
        "in a text": tool("pay", "agent", amount=1, to=in_text),
        "in a step's input": flow(
            "sequential", {"agent": tool("pay", amount=1, to="{{to}}"), "input": {"to": in_text}}
        ),
        "for a model": llm(
            model, tools=[mcp({"tool": "pay", "params": {"to": "{{customer.id}}"}})]
        ),
    }
    load(admin, manifests[way])

    run = user.run({"customer": {"name": "Ada"}})

    assert run["error"]["code"] == "invalid_input"
    assert "{{customer.id}}" in run["error"]["message"]
    assert "tool:decision" not in [event["type"] for event in admin.audit(run)]
    assert user.run({"customer": {"id": mark}})["status"] == "completed"


@pytest.mark.parametrize(
    "request_part",
    [
        {"params": {"owner": "{{customer.id}}"}},
        {"headers": {"X-Owner": "{{customer.id}}"}},
        {"method": "POST", "body": {"filter": {"owner": "{{customer.id}}"}}},
    ],
)
@pytest.mark.parametrize("kind", ["tool", "llm"])
def test_an_http_request_is_not_sent_without_its_scope(
    admin, user, models, api, kind, request_part
):
    entry = {"kind": "http", "name": "orders", "url": api.url, **request_part}
    asking = llm(models.add(calls("orders"), "Done"), tools=[entry])
    load(admin, asking if kind == "llm" else {"id": "agent", "kind": "tool", "tool": entry})

    for given in ({"customer": {}}, {}):
        assert user.run(given)["error"]["code"] == "invalid_input"
    assert api.seen == []


def test_only_a_marked_slot_of_the_query_may_be_missing(admin, user, api):
    entry = {"kind": "http", "name": "orders", "url": api.url + "/?owner={owner}&page={page?}"}
    load(admin, {"id": "agent", "kind": "tool", "tool": entry})

    assert user.run({"page": 2})["error"]["code"] == "invalid_input"
    assert user.run({"owner": "ada"})["status"] == "completed"
    assert [sent["target"] for sent in api.seen] == ["/?owner=ada"]


def test_a_misspelt_name_in_params_is_refused(admin, user, models):
    reading = tool("pay", "agent", amount="{{amuont}}") | {"inputSchema": {"amount": "number"}}
    assert "Is it `amount`?" in load(admin, reading, expect=422)["detail"]

    load(admin, llm(models.add("Hi"), tools=[mcp({"tool": "pay", "params": {"amuont": 1}})]))
    assert "Is it `amount`?" in user.run(expect=422)["detail"]


def test_a_misspelt_input_field_is_not_left_to_the_model(admin, models, api):
    entry = {"kind": "http", "name": "orders", "url": api.url + "/?owner={customerID}"}
    agent = llm(models.add("Hi"), inputSchema={"customerId": "string"}, tools=[entry])

    assert "`customerId`" in load(admin, agent, expect=422)["detail"]
    load(admin, agent | {"tools": [entry | {"inputSchema": {"customerID": "string"}}]})
