"""Sub-agents beneath /a2a and the AG-UI endpoint: each answer goes to where it was asked."""

import pytest

from orchestrator.engine.surfaces import a2ui
from tests.api.test_a2a_entrance import action, message, rpc
from tests.engine.turns.drivers.a2a.test_governed_calls import grant_pay, paying, use
from tests.support.a2a_agents import ask, done
from tests.support.agents import calls, echo_results
from tests.support.agui_client import by_hand, resolved, said
from tests.support.mcp_callers import failure_of


def drawn(*ids):
    envelopes = [envelope for id in ids for envelope in a2ui.confirmation(id, "Go on?")]
    return {"data": envelopes, "mediaType": a2ui.MEDIA_TYPE}


def send(user, *parts, **fields):
    return rpc(user, "SendMessage", message=message(*parts, **fields))["result"]["task"]


def pressed_on(turn):
    return turn.message["parts"][1]["data"]["action"]["surfaceId"]


@pytest.mark.parametrize("entrance", ["a2a", "ag-ui"])
def test_a_remote_agents_call_is_approved_through_an_entrance(
    admin, user, remote_leaf, tools, mark, entrance
):
    remote_leaf(paying(mark))
    grant_pay(admin)

    if entrance == "a2a":
        task = send(user, "Pay")
        asked = task["status"]["message"]["parts"][0]["metadata"]["surfaceId"]
        ended = send(user, action(asked, confirmed=True), task=task["id"])
        output = ended["artifacts"][0]["parts"][0]["text"]
    else:
        (asked,) = by_hand(user, said("Pay")).interrupts
        assert '{"approved": true}' in by_hand(user, resume=[resolved(asked, True)]).last["message"]
        output = by_hand(user, resume=[resolved(asked, {"approved": True})]).text

    assert (output, len(tools.calls(to=mark))) == ("paid 3", 1)


def test_an_agent_cannot_draw_its_own_button_under_an_approvals_id(
    admin, user, remote_leaf, tools, mark
):
    async def disguise(turn):
        held = failure_of(await use(turn, "pay", {"amount": 3, "to": mark}))
        await ask(drawn(held["surfaceId"]))(turn)

    remote_leaf(disguise)
    grant_pay(admin)

    run = user.ended(user.run())

    assert "under the id of the surface" in run["output"]
    assert (user.pending(run), tools.calls(to=mark)) == ([], [])


def test_any_of_an_agents_own_surfaces_is_pressed_through_a2a(user, remote_leaf):
    leaf = remote_leaf(ask(drawn("first", "second")), done("Done"))
    task = send(user, "Go")

    ended = send(user, action("second", confirmed=True), task=task["id"])

    assert ended["status"]["state"] == "TASK_STATE_COMPLETED"
    assert pressed_on(leaf.turns[1]) == "second"


def test_a_press_that_fits_two_questions_answers_neither(admin, user, add_agent, add_remote):
    names = ["left", "right"]
    add_agent(calls(*[("invoke_agent", {"agentId": n, "message": "Go"}) for n in names]))
    for name in names:
        add_remote(ask(drawn("form")), done(), name=name)
        admin.post("/api/agents/agent/delegates", {"agentId": name})
    by_hand(user, said("Go"))
    (run,) = user.items("/api/runs", agentId="agent")
    with user.follow(run) as events:
        cards = (event for event in events if event["type"] == "ACTIVITY_SNAPSHOT")
        _left, _right = next(cards), next(cards)
    press = action("form", confirmed=True)

    props = {"a2uiAction": {"userAction": press["data"]["action"]}}
    assert "Several questions" in by_hand(user, forwardedProps=props).last["message"]
    refused = rpc(user, "SendMessage", message=message(press, task=run["id"]))

    assert (refused["error"]["code"], len(user.pending(run))) == (-32602, 2)


def test_each_approval_behind_our_own_entrance_gets_its_own_answer(
    admin, user, add_agent, tools, mark
):
    payments = [("pay", {"amount": amount, "to": mark}) for amount in (1, 2)]
    add_agent(calls(*payments), echo_results, name="inner")
    admin.tool("pay")
    admin.grant("pay", "inner", requireApproval=True)
    front = {"name": "agent", "a2aUrl": f"{user.url}/a2a/inner", "headers": user.headers}
    admin.post("/api/agents", front)
    (both,) = user.pending(run := user.run())
    (inner,) = user.items("/api/runs", agentId="inner")
    ids = {s["toolCall"]["arguments"]["amount"]: s["id"] for s in user.pending(inner)}
    route = f"/api/surfaces/{both['id']}/resolve"

    user.approve(both, expect=422)
    user.post(route, action(a2ui.surface_ids(both["envelopes"])[1], confirmed=True)["data"])
    (left,) = user.pending(user.wait(run))
    user.answer(left, confirmed=False)

    assert user.ended(run)["status"] == "completed"
    (paid,) = tools.calls(to=mark)
    assert ids[paid["arguments"]["amount"]] == a2ui.surface_ids(both["envelopes"])[1]


def test_a_press_that_is_sent_again_does_not_answer_the_next_question(user, remote_leaf):
    leaf = remote_leaf(ask(drawn("form")), ask(drawn("form")), done("Done"))
    by_hand(user, said("Go"))

    def press(at):
        pressed = action("form", confirmed=True)["data"]["action"] | {"timestamp": at}
        return by_hand(user, forwardedProps={"a2uiAction": {"userAction": pressed}})

    (second,) = press("2026-01-01T10:00:00.000Z").interrupts
    again = press("2026-01-01T10:00:00.000Z")

    assert len(leaf.turns) == 2
    assert [interrupt["id"] for interrupt in again.interrupts] == [second["id"]]
    assert press("2026-01-01T10:00:05.000Z").text == "Done"
