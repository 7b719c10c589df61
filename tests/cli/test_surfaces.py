import re

import pytest

from tests.cli.shell import Shell
from tests.support.agents import call, calls, echo_results, interrupt, say

COLOUR = {"type": "string", "enum": ["red", "sky blue"]}
FORM = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "nights": {"type": "integer"}, "colour": COLOUR},
}


def answer_that_reached(agent):
    return agent.requests[-1]["resume"][0]["payload"]


def test_a_rejection_reaches_the_agent_with_its_reason(shell, admin, add_agent, needs_approval):
    add_agent(call("pay", {"amount": 5}), echo_results)
    needs_approval()
    run = admin.run()
    (surface,) = shell.json("surfaces", "list")
    assert surface["id"] in shell("runs", "show", run["id"])
    assert '{"amount":5}' in shell("surfaces", "show", surface["id"])
    assert '{"amount":5}' in shell("surfaces", "list")
    assert "pay: rejected by" in shell("surfaces", "reject", surface["id"], "--reason", "too much")
    assert "too much" in admin.ended(run)["output"]
    assert "Too late" in shell("surfaces", "approve", surface["id"], expect=1)
    assert shell("surfaces", "list") == "Nothing is waiting.\n"


def test_an_edit_is_what_runs(admin, add_agent, needs_approval):
    approver = Shell.of(admin.user("approver"))
    policy = {"name": "finance", "approvers": {"users": ["approver"]}, "allowEdit": True}
    admin.post("/api/approval-policies", policy)
    add_agent(call("pay", {"amount": 5}), echo_results)
    needs_approval(approvalPolicy="finance")
    with Shell.of(admin).start("runs", "start", "agent", "Go") as screen:
        surface_id = screen.until(r"(?<=surfaces approve )\S+(?=\n)")
        assert "not JSON" in approver("surfaces", "approve", surface_id, "--edit", "{", expect=2)
        approver("surfaces", "approve", surface_id, "--edit", '{"amount": 3}')
        shown = screen.ends()
    assert "paid 3" in shown
    assert "Approve?" not in shown, "the requester was asked what only the approver can answer"


def test_a_terminal_asks_about_each_call_and_drops_what_was_typed_ahead(
    shell, tools, add_agent, needs_approval, mark
):
    add_agent(calls(*(("pay", {"amount": n, "to": mark}) for n in (1, 2))), say("Done."))
    needs_approval()
    with shell.start("runs", "start", "agent", "Go") as screen:
        first = int(screen.until(r'(?s)(?<="amount":)\d(?=.*Approve\?)'))
        screen.type("y\ny")
        screen.until(r"(?s)Approve\?.*Approve\?")
        screen.type("n")
        screen.until(r"Reason \(optional\):\s$")
        screen.type("once is enough")
        assert "once is enough)" in screen.ends()
    assert [each["arguments"]["amount"] for each in tools.calls("pay", to=mark)] == [first]


def test_a_question_answered_elsewhere_is_withdrawn(shell, admin, add_agent, needs_approval):
    add_agent(call("pay", {"amount": 5}), say("Done."))
    needs_approval()
    with shell.start("runs", "start", "agent", "Go") as screen:
        screen.until(r"Approve\?")
        admin.approve(*admin.items("/api/surfaces"))
        assert "pay: approved by" in screen.ends()


@pytest.mark.parametrize(
    ("schema", "words", "value"),
    [
        ({"type": "string"}, ["a=b and c"], "a=b and c"),
        (COLOUR, ["Sky Blue"], "sky blue"),
        (FORM, ["nights=2", "colour=red"], {"nights": 2, "colour": "red"}),
    ],
)
def test_an_agents_question_is_answered_in_words(shell, admin, add_agent, schema, words, value):
    agent = add_agent(interrupt("Which?", reason="input", responseSchema=schema), say("Thanks"))
    (surface,) = admin.pending(run := admin.run())
    assert "more than a yes or no" in shell("surfaces", "approve", surface["id"], expect=1)
    assert "Give an answer" in shell("surfaces", "answer", surface["id"], expect=1)
    shell("surfaces", "answer", surface["id"], *words)
    admin.ended(run)
    assert answer_that_reached(agent) == value


def test_a_terminal_asks_a_form_field_by_field(shell, add_agent):
    agent = add_agent(interrupt("Where?", reason="input", responseSchema=FORM), say("Thanks"))
    with shell.start("runs", "start", "agent", "Go") as screen:
        for question, typed in [("city", "Oslo"), ("nights", "2"), ("colour", "")]:
            screen.until(rf"\n{question} \(optional\).*: $")
            screen.type(typed)
        screen.ends()
    assert answer_that_reached(agent) == {"city": "Oslo", "nights": 2}


def test_an_unknown_outcome_is_settled_by_the_command_shown(shell, admin, tools, add_agent, mark):
    add_agent(call("hold", {"key": mark}), echo_results)
    admin.tool("hold", timeoutSeconds=0.5)
    admin.grant("hold")
    (surface,) = admin.pending(admin.run())
    shown = shell("surfaces", "show", surface["id"])
    commands = re.findall(r"orchestrator surfaces answer .*", shown)
    assert [command.split()[-1] for command in commands] == ["succeeded", "failed", "retry"]
    assert "hold: failed by" in shell.paste(commands[1])
    tools.release(mark)
