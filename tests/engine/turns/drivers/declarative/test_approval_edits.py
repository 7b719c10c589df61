"""After an approver's edit, no later step acts on the value that was replaced."""

import json

import pytest

from tests.support.manifests import flow, llm, load, tool
from tests.test_docs import examples

GATE = {"id": "gate", "kind": "approval", "approvalPolicy": "finance"}


@pytest.fixture
def edit(admin, user):
    approver = admin.user("approver")
    policy = {"name": "finance", "approvers": {"users": ["approver"]}, "allowEdit": True}
    admin.post("/api/approval-policies", policy)

    def edit(run, **changes):
        (surface,) = user.pending(user.wait(run))
        approver.approve(surface, editedArgs=surface["toolCall"]["arguments"] | changes)

    return edit


def paying(mark, amount, **step):
    pay = tool("pay", amount="{{amount}}", to=mark)
    return {"agent": pay, "input": {"amount": amount}, **step}


def paid(tools, mark):
    return [call["arguments"]["amount"] for call in tools.calls(to=mark)]


def test_the_manuals_flow_pays_the_edited_amount(admin, user, models, tools, mark, edit):
    model = models.add('{"amount": 500}', "Sorry")
    text = examples("docs/reference/manifests.md", "yaml")[1]
    load(admin, text.replace("{provider: openai, name: gpt-6.1-terra}", json.dumps(model.spec)))
    run = user.run({"customer": mark, "complaint": "It broke"}, "refund")

    edit(run, input={"amount": 50})

    assert (user.ended(run)["status"], paid(tools, mark)) == ("completed", [50])


@pytest.mark.parametrize(
    ("step", "edited", "read"),
    [
        ({"agent": GATE}, {"amount": 50}, "{{amount}}"),
        ({"agent": GATE}, {"amount": 50}, "{{userQuery.amount}}"),
        ({"agent": GATE, "input": {"sum": "{{amount}}"}}, {"sum": 50}, "{{amount}}"),
        ({"agent": flow("sequential", GATE, id="inner")}, {"amount": 50}, "{{amount}}"),
        ({"ref": "gate"}, '{"amount": 50}', "{{amount}}"),
    ],
    ids=["a field", "the whole input", "renamed", "in an inner flow", "by ref"],
)
def test_an_edit_reaches_the_value_that_the_approval_was_given(
    admin, user, tools, mark, edit, step, edited, read
):
    load(admin, GATE, flow("sequential", step, paying(mark, read)))
    run = user.run({"amount": 500})

    edit(run, input=edited)

    assert (user.ended(run)["error"], paid(tools, mark)) == (None, [50])


@pytest.mark.parametrize(
    ("given", "changes"),
    [
        ("{{copy}}", {"input": {"amount": 50}}),
        ("Pay {{amount}}", {"input": "Pay 50"}),
        ("{{userQuery}}", {"message": "Pay 50?"}),
        ("{{userQuery}}", {"amount": 50}),
    ],
    ids=["a copy", "a text", "only the question", "beside the input"],
)
def test_an_edit_that_cannot_be_followed_fails_the_run(
    admin, user, models, tools, mark, edit, given, changes
):
    copy = llm(models.add('{"amount": 500}'), "copy", outputSchema={"amount": "number"})
    load(
        admin, flow("sequential", copy, {"agent": GATE, "input": given}, paying(mark, "{{amount}}"))
    )
    run = user.run({"amount": 500})

    edit(run, **changes)

    assert (user.ended(run)["error"]["code"], paid(tools, mark)) == ("edit_not_applied", [])


def test_an_edit_of_one_item_leaves_an_equal_one_alone(admin, user, tools, mark, edit):
    second = paying(mark, "{{items.1}}", stateKey="second")
    load(admin, flow("sequential", GATE, paying(mark, "{{items.0}}"), second))
    run = user.run({"items": [500, 500]})

    edit(run, input={"items": [50, 500]})

    assert (user.ended(run)["error"], paid(tools, mark)) == (None, [50, 500])


def test_a_copy_is_noticed_though_another_field_repeats_the_old_value(
    admin, user, models, tools, mark, edit
):
    copy = llm(models.add('{"amount": 500}'), "copy", outputSchema={"amount": "number"})
    gate = {"agent": GATE, "input": "{{userQuery}}"}
    load(admin, flow("sequential", copy, gate, paying(mark, "{{copy.amount}}")))
    run = user.run({"amount": 500, "reason": "It cost 500"})

    edit(run, input={"amount": 50, "reason": "It cost 500"})

    assert (user.ended(run)["error"]["code"], paid(tools, mark)) == ("edit_not_applied", [])


def test_a_copy_made_beside_the_approval_is_noticed(admin, user, models, tools, mark, edit):
    copy = llm(models.add('{"amount": 500}'), "copy", outputSchema={"amount": "number"})
    both = flow("parallel", copy, GATE, id="both")
    load(admin, flow("sequential", both, paying(mark, "{{both.copy.amount}}")))
    run = user.run({"amount": 500})

    edit(run, input={"amount": 50})

    assert (user.ended(run)["error"]["code"], paid(tools, mark)) == ("edit_not_applied", [])


def test_another_field_of_the_callers_input_may_equal_the_old_value(admin, user, tools, mark, edit):
    gate = {"agent": GATE, "input": {"quantity": "{{quantity}}"}}
    load(admin, flow("sequential", gate, paying(mark, "{{fee}}")))
    run = user.run({"quantity": 1, "fee": 1})

    edit(run, input={"quantity": 2})

    assert (user.ended(run)["error"], paid(tools, mark)) == (None, [1])
