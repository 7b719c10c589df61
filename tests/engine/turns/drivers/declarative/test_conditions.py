"""A condition that cannot be decided stops the flow, and never skips an approval."""

import pytest

from orchestrator.domain.errors import Invalid
from orchestrator.registry.manifests import loader
from orchestrator.registry.manifests.conditions import Condition, UndecidableCondition
from tests.support.manifests import flow, load, tool

GATE = {"id": "gate", "kind": "approval"}
STOPS = "stops"
GIVEN = {
    "n": 7,
    "word": "two words",
    "yes": True,
    "sign": "a && b || c",
    "list": [],
    "said": ["true\n", "1.10"],
}


def outcome(condition, values, **options):
    try:
        return Condition(condition).holds(values, **options)
    except UndecidableCondition:
        return STOPS


@pytest.mark.parametrize(
    ("condition", "value", "on_any_step", "on_an_approval"),
    [
        ("{{x}} > 100", "500", True, True),
        ("{{x}} > 100", None, STOPS, STOPS),
        ("{{x}} > 100", True, STOPS, STOPS),
        ("{{x}} > 100", "", STOPS, STOPS),
        ("{{y}} < 100", 1, STOPS, STOPS),
        ("{{x.y}} >= 0", {}, STOPS, STOPS),
        ("{{y}} != null && {{y}} > 100", 1, False, False),
        ("{{y}} == null", 1, True, True),
        ("{{x}} == true", "True", True, True),
        ("{{x}} == True", True, True, True),
        ("{{x}} == false", " FALSE\n", True, True),
        ("{{x}} == true", "false", False, False),
        ("{{x}} == true", "Yes", False, STOPS),
        ("{{x}} == true", 1, False, STOPS),
        ("{{y}} == true", 1, False, STOPS),
        ("{{x}} != true", "Yes", STOPS, STOPS),
        ("{{y}} != blocked", 1, STOPS, STOPS),
        ("{{x.ok}} != true", None, True, STOPS),
        ("{{x}} == high", "High", False, STOPS),
        ("{{x}} == high", "low", False, False),
        ("{{x}} == high", {"level": "high"}, False, STOPS),
        ("{{x}} == 500", "500.00", False, STOPS),
        ("{{x}} == 500", 7.5, False, False),
        ("{{x}}", "false", False, False),
        ("{{x}}", "False", False, False),
        ("{{x}}", "Some words", True, True),
        ("{{x}}", "No", STOPS, STOPS),
        ("{{y}}", 1, False, STOPS),
    ],
)
def test_a_condition_holds_fails_or_stops(condition, value, on_any_step, on_an_approval):
    assert outcome(condition, {"x": value}) == on_any_step
    assert outcome(condition, {"x": value}, is_strict=True) == on_an_approval


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("{{n}} >= 7 && {{n}} <= 7.0", True),
        ("{{n}} < 7 || {{n}} > 7", False),
        ("{{word}} == two words && {{word}} != 'two'", True),
        ("{{word}} == x && {{n}} == 0 || {{yes}}", True),
        ('{{sign}} == "a && b || c"', True),
        ("{{yes}} == 1 || {{n}} == '7'", False),
        ("{{missing}} == null && {{n}} > 1", True),
        ("{{missing}} || {{list}}", False),
        ("{{said.0}} == true && 1.10 == {{said.1}} && {{said.1}} != 1.1", True),
    ],
)
def test_comparisons_are_typed_and_joined(condition, holds):
    assert outcome(condition, GIVEN) is holds


def test_a_step_runs_only_if_its_condition_holds_for_the_input(admin, user):
    when = '{{said.0}} == true && {{said.1}} == 1.10 && {{sign}} == "a && b || c" && {{n}} >= 7'
    load(admin, flow("sequential", {"agent": tool("echo", text="ran"), "when": when}))

    assert [user.run(GIVEN | {"n": n})["output"] for n in (7, 6)] == ["ran", "null"]


@pytest.mark.parametrize(
    ("when", "named"),
    [
        ("{{amuont}} > 100", "Is it `amount`?"),
        ("{{assess.rsik}} == high", "Is it `risk`?"),
        ("{{amount.cents}} > 100", "no `cents`"),
        ("{{later}} == true", "no `later`"),
        ("{{assess.risk}} == hgih", "one of: low, high"),
        ("risk == high", "reads no value"),
    ],
)
def test_what_the_schemas_show_to_be_wrong_is_refused_with_its_line(when, named):
    text = f"""\
id: agent
kind: sequential
inputSchema: {{amount: number}}
steps:
  - agent:
      id: assess
      kind: llm
      model: {{provider: openai, name: small}}
      instruction: Assess.
      outputSchema: {{risk: {{type: string, enum: [low, high]}}}}
  - agent: {{id: gate, kind: approval}}
    when: "{when}"
  - agent: {{id: later, kind: approval}}
"""
    with pytest.raises(Invalid) as refused:
        loader.read(text, "a.yaml")

    assert refused.value.detail.startswith("a.yaml:12: ")
    assert named in refused.value.detail


def test_a_missing_amount_does_not_skip_the_approval(admin, user, tools, mark):
    pay = {"agent": tool("pay", amount=500, to=mark)}
    load(admin, flow("sequential", {"agent": GATE, "when": "{{amuont}} > 100"}, pay))

    error = user.run({"amount": 500})["error"]

    assert (error["code"], tools.calls(to=mark)) == ("invalid_input", [])
    assert "{{amuont}} has no value" in error["message"]


def test_an_approval_beneath_a_ref_is_not_skipped_either(admin, user):
    inner = flow("sequential", {"ref": "gate"}, id="inner")
    load(admin, GATE, inner, flow("sequential", {"ref": "inner", "when": "{{large}} == true"}))

    assert user.run({})["error"]["code"] == "invalid_input"
    assert user.run({"large": "True"})["status"] == "awaiting_input"


@pytest.mark.parametrize("when", ["true", "false"], ids=["busy", "idle"])
def test_nothing_runs_after_a_loop_whose_condition_never_held(admin, user, tools, mark, when):
    check = {"agent": tool("echo", "check", text="bad"), "when": when}
    loop = flow("sequential", check, id="loop", until="{{check}} == good", maxIterations=3)
    load(admin, flow("sequential", loop, tool("pay", amount=1, to=mark)))

    error = user.run()["error"]

    assert (error["code"], tools.calls(to=mark)) == ("max_iterations", [])
    assert "onMaxIterations: continue" in error["message"]


def test_a_condition_that_holds_on_the_last_pass_ends_the_loop_well(admin, user):
    more = tool("echo", "more", text="{{userQuery}}x")
    load(admin, flow("sequential", more, until="{{more}} == xxx", maxIterations=2))

    assert user.run("x")["output"] == "xxx"
