"""A form's `regex` holds for answers that come from no renderer."""

from orchestrator.engine.surfaces import a2ui
from tests.support.agents import await_approval, say


def test_the_server_refuses_an_answer_that_fails_its_fields_pattern(user, add_agent):
    field = {"component": "TextField", "label": "Postcode", "value": {"path": "/to/code"}}
    submit = {"event": {"name": a2ui.SUBMIT, "context": {"to": {"path": "/to"}}}}
    components = [
        {"id": "root", "component": "Column", "children": ["code", "send"]},
        {"id": "code", "validationRegexp": r"^\d{5}$", **field},
        {"id": "send", "component": "Button", "child": "label", "action": submit},
        {"id": "label", "component": "Text", "text": "Send"},
    ]
    form = {"version": "v0.9", "updateComponents": {"surfaceId": "s", "components": components}}
    add_agent(await_approval(form), say("Sent."))
    (surface,) = user.pending(run := user.run())

    refusal = user.answer(surface, to={"code": "1234x"}, expect=422)
    user.answer(surface, to={"code": "12345"})

    assert "'Postcode' does not have the format" in refusal["detail"]
    assert user.ended(run)["output"] == "Sent."
