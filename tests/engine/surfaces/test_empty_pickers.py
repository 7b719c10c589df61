import pytest

from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.surfaces.a2ui.components import choice_picker, surface, text_field
from tests.support.agents import await_approval, interrupt, say

PICKER = choice_picker("city", "/selected", [("osl", "Oslo")], multiple=True)
BUTTONS = [("Go", {"id": "1", "selected": {"path": "/selected"}}), ("Skip", {"skip": True})]


@pytest.mark.parametrize("context", [{}, {"id": "1"}, {"selected": []}, {"selected": None}])
def test_a_lone_picker_needs_a_choice(context):
    with pytest.raises(ValueError, match="nothing is chosen"):
        a2ui.require_choice(surface("s", [PICKER], BUTTONS, {}), a2ui.SUBMIT, context)


@pytest.mark.parametrize(
    ("body", "context"),
    [
        ([PICKER], {"selected": ["osl"]}),
        ([PICKER], {"value": "osl"}),
        ([PICKER], {"skip": True}),
        ([PICKER, text_field("other", "Or type one", "/other")], {"selected": []}),
    ],
)
def test_a_choice_another_button_or_a_larger_form_passes(body, context):
    assert a2ui.require_choice(surface("s", body, BUTTONS, {}), a2ui.SUBMIT, context) is None


def test_the_server_refuses_an_empty_picker_unless_its_schema_allows_it(user, add_agent):
    optional = {"type": "array", "items": {"enum": ["Lunch"]}, "minItems": 0}
    add_agent(
        await_approval(*a2ui.picker("city", "Which city?", ["Oslo"])),
        interrupt("Any extras?", responseSchema=optional),
        say("Booked"),
    )
    (city,) = user.pending(run := user.run())

    assert "nothing is chosen" in user.answer(city, selected=[], expect=422)["detail"]
    user.answer(city, selected=["Oslo"])
    user.answer(*user.pending(user.wait(run)), selected=[])
    assert user.ended(run)["output"] == "Booked"
