"""Comparisons pair cases by what they are, and say what else differs."""

import pytest

from orchestrator.releases.evaluations.cases import ERASED_INPUT, Case
from orchestrator.releases.evaluations.pairing import Row, changed_fields, pair
from orchestrator.releases.evaluations.tables import Terms
from tests.support.agents import say


def rows(*cases):
    """Each is `input`, `input=expected` or `id:input`. The id defaults to its number."""
    made = []
    for number, text in enumerate(cases, 1):
        id, _, rest = text.rpartition(":")
        input, _, expected = rest.partition("=")
        case = Case(id=id or str(number), input=input, expected=expected or None)
        made.append(Row(number, case, Terms()))
    return made


@pytest.mark.parametrize(
    ("before", "after", "numbers"),
    [
        (["a", "b"], ["new", "a", "b"], [(None, 1), (1, 2), (2, 3)]),
        (["a", "b"], ["b"], [(2, 1), (1, None)]),
        (["a"], ["b"], [(None, 1), (1, None)]),
        (["x:a", "y:b"], ["y:a", "x:b"], [(2, 1), (1, 2)]),
        (["a=1", "a=2"], ["a=2", "a=3"], [(2, 1), (1, 2)]),
        (["a", "a"], ["a", "a", "a"], [(1, 1), (2, 2), (None, 3)]),
        (["a"], ["named:a"], [(1, 1)]),
        (["70:a"], ["70:b"], [(1, 1)]),
        ([f"x:{ERASED_INPUT}"], [f"y:{ERASED_INPUT}"], [(None, 1), (1, None)]),
    ],
)
def test_cases_are_paired_by_identity(before, after, numbers):
    pairs = pair(rows(*before), rows(*after))

    assert [(was and was.number, now and now.number) for was, now in pairs] == numbers


@pytest.mark.parametrize(
    ("own", "terms", "fields"),
    [
        ({}, {"expect": {"contains": ["x"]}}, ["contains"]),
        ({"contains": ["y"]}, {"expect": {"contains": ["x"]}}, []),
        ({"expected": "x"}, {"match": "contains"}, ["match"]),
        ({}, {"match": "contains"}, []),
        ({}, {"toolResults": {"pay": "done"}}, ["toolResults"]),
    ],
)
def test_what_a_case_takes_from_its_dataset_is_part_of_it(own, terms, fields):
    case = Case.model_validate({"input": "a", **own})

    assert (
        changed_fields(Row(1, case, Terms()), Row(1, case, Terms.model_validate(terms))) == fields
    )


def test_an_edited_dataset_shows_no_regression(admin, add_agent, evaluate):
    add_agent(say("yes"))

    def cases(*texts):
        return [dict(zip(("input", "expected"), text.split("="), strict=True)) for text in texts]

    before = evaluate(*cases("kept=yes", "failing=no", "edited=yes", "dropped=yes"))
    admin.tool("pay")
    admin.grant("pay")
    after = evaluate(*cases("new=no", "kept=yes", "failing=no", "edited=no"), liveReads=False)

    compared = admin.get(f"/api/evaluations/{after['id']}/comparison", before=before["id"])

    assert [
        ((c["after"] or c["before"])["input"], c["change"], c["changedFields"])
        for c in compared["cases"]
    ] == [
        ("edited", "changed", ["expected"]),
        ("new", "added", []),
        ("dropped", "removed", []),
        ("kept", "same", []),
        ("failing", "same", []),
    ]
    assert compared["conditions"] == [{"name": "liveReads", "before": True, "after": False}]
    assert compared["reconfigured"] == ["grants", "tools"]


def test_a_behaviour_check_leaves_the_live_versions_score(admin, add_agent, agents, evaluate):
    add_agent(say("yes"))
    own = evaluate({"input": "a", "expected": "yes"})
    admin.patch("/api/datasets/suite", {"cases": [{"input": "a", "expected": "no"}]})
    body = {"agent": {"agUiUrl": agents.add(say("no")).url}}
    checks = {"evalSuiteId": "suite", "skipStages": ["contract_check"]}

    admin.post("/api/agents/agent/releases", body | {"pipelineConfig": checks}, wait=60)

    new, old = admin.items("/api/agents/agent/scores")
    assert (new["agentVersion"], new["passRate"], old["id"]) == (2, 100, own["id"])
    (baseline,) = [each for each in admin.items("/api/evaluations") if each["isBaseline"]]
    assert (baseline["agentVersion"], baseline["passRate"]) == (1, 0)
