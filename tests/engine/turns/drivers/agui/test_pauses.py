import json
from datetime import UTC, datetime

import pytest

from orchestrator.engine.surfaces import a2ui
from tests.engine.turns.drivers.agui.conversation import envelope
from tests.support.agents import (
    GOVERNANCE,
    await_approval,
    call,
    event,
    finish,
    interrupt,
    interrupts,
    result,
    say,
    state,
)

OWN = a2ui.picker("mine", "Which?", ["a", "b"])
ACTIVITY = event(
    "ACTIVITY_SNAPSHOT",
    messageId="a",
    activityType="a2ui-surface",
    content={"a2ui_operations": OWN},
)


def submitted_keys(question):
    components = question.envelopes[1]["updateComponents"]["components"]
    return {
        key for each in components if "action" in each for key in each["action"]["event"]["context"]
    }


@pytest.mark.parametrize(
    "step",
    [
        await_approval(*OWN),
        await_approval({"envelopes": OWN}),
        [ACTIVITY, finish(metadata={GOVERNANCE: {}})],
    ],
)
async def test_the_guides_pause_shows_the_agents_surface_and_returns_the_envelope(talk, step):
    chat = talk(step, lambda body: state(body["state"]))
    [question] = (await chat.say()).questions
    assert (question.envelopes, chat.shown) == (OWN, [])

    await chat.answer({"selected": ["b"]})
    answer = envelope({"selected": ["b"]})
    assert chat.sent["state"] == chat.sent["forwardedProps"] == {"hitl_response": answer}
    [entry] = chat.sent["context"]
    assert (entry["description"], json.loads(entry["value"])) == ("hitl_response", answer)
    assert "resume" not in chat.sent
    assert chat.state == {}


@pytest.mark.parametrize(
    ("hints", "keys", "words"),
    [
        (
            {"hitl_type": "plan_selection", "hitl_options": [{"id": "0", "title": "Fast"}]},
            {"selected"},
            "Fast",
        ),
        ({"hitl_type": "parameter_edit", "hitl_options": {"retries": 3}}, {"fields"}, "retries"),
        ({"hitl_type": "user_input"}, {"value"}, "My plan"),
        ({"hitl_type": "approval", "hitl_tool_name": "ticket"}, {"confirmed", "reason"}, "ticket"),
    ],
)
async def test_hints_in_state_make_the_surface_and_last_one_segment(talk, hints, keys, words):
    chat = talk(
        [say("My plan"), state({"n": 1, **hints}), await_approval()],
        lambda body: state(body["state"]),
    )
    [question] = (await chat.say()).questions
    assert (question.prompt, submitted_keys(question)) == ("My plan", keys)
    assert words in json.dumps(question.envelopes)
    await chat.answer({})
    assert chat.sent["state"]["hitl_type"] == hints["hitl_type"]
    assert chat.state == {"n": 1}


async def test_a_surface_without_a_pause_is_only_shown(talk):
    custom = event("CUSTOM", name="a2ui", value=OWN)
    chat = talk([custom, finish(**{GOVERNANCE: {"nextAction": "done"}})])
    assert (await chat.say()).questions == []
    assert chat.shown == [custom]


async def test_each_interrupt_is_a_question_and_gets_the_payload_it_expects(talk):
    schema = {"type": "object", "properties": {"count": {"type": "integer"}}}
    asked = interrupts(
        {"id": "a", "reason": "confirmation", "expiresAt": "2030-01-01T01:00:00+01:00"},
        {"id": "b", "reason": "input_required", "responseSchema": schema},
        {"id": "c", "reason": "tool_call", "toolCallId": "own"},
        {"id": "d", "reason": "input_required", "metadata": {"surfaceId": "mine"}},
    )
    chat = talk([call("wipe", id="own"), call("lookup"), ACTIVITY, asked], result("done", "own"))
    segment = await chat.say()
    first, _, third, fourth = segment.questions
    assert first.expires_at == datetime(2030, 1, 1, tzinfo=UTC)
    assert (third.prompt, third.tool_call_id) == ("Approve wipe({})?", "own")
    assert fourth.envelopes == OWN
    assert [each.id for each in segment.calls] == ["call_1"]

    contexts = [{"confirmed": True}, {"fields": {"count": "3"}}, {"confirmed": False}, {"x": 1}]
    [late] = (await chat.answer(*contexts)).messages
    assert (late.tool_call_id, late.content) == ("own", "done")
    assert {each["interruptId"]: each["payload"] for each in chat.sent["resume"]} == {
        "a": envelope(contexts[0]),
        "b": {"count": 3},
        "c": {"approved": False},
        "d": envelope(contexts[3]),
    }
    assert chat.sent["resume"][1]["metadata"] == {"hitl_response": envelope(contexts[1])}


async def test_a_display_without_buttons_does_not_replace_the_question(talk):
    chart = {"updateComponents": {"surfaceId": "chart", "components": []}}
    chat = talk([event("CUSTOM", name="a2ui", value=chart), interrupt()])
    [question] = (await chat.say()).questions
    assert submitted_keys(question) == {"confirmed"}


async def test_parallel_graph_interrupts_are_each_answered_by_id(talk):
    values = {
        "x": '{"question": "Size?", "stock": 3}',
        "y": '{"response_schema": {"type": "integer"}}',
    }
    pauses = [
        event("CUSTOM", name="on_interrupt", value=v, rawEvent={"id": id})
        for id, v in values.items()
    ]
    chat = talk(pauses, [])
    assert (await chat.say()).questions[0].prompt == 'Size?\n{\n  "stock": 3\n}'
    await chat.answer({"value": "L"}, {"fields": {"value": "2"}})
    resume = {"x": envelope({"value": "L"}), "y": 2}
    assert chat.sent["forwardedProps"]["command"] == {"resume": resume}
