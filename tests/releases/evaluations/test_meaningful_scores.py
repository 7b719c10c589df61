"""No dataset scores by checking nothing, and no cell is read as another number."""

import pytest

from orchestrator.domain.errors import Invalid
from orchestrator.releases.evaluations.case_files import parse_cases
from orchestrator.releases.evaluations.cases import Case
from orchestrator.releases.evaluations.tables import Terms
from orchestrator.releases.evaluations.validation import has_checks
from tests.releases.evaluations.test_evaluations import faults, then
from tests.releases.pipeline.test_releases import release
from tests.support.agents import call, say
from tests.support.manifests import llm, load


@pytest.mark.parametrize(
    ("case", "terms", "checks"),
    [
        ({}, {}, False),
        ({"contains": [" "], "pattern": "", "toolsNotCalled": [], "judge": ""}, {}, False),
        ({"expected": ""}, {"match": "contains"}, False),
        ({"contains": []}, {"expect": {"contains": "a"}}, False),
        ({}, {"expect": {"contains": "a"}}, True),
        ({"expected": ""}, {}, True),
        ({"maxCostUsd": 0}, {}, True),
    ],
)
def test_what_counts_as_a_check(case, terms, checks):
    assert has_checks(Case(input="x", **case), Terms(**terms)) is checks


@pytest.mark.parametrize(
    ("case", "named"),
    [
        ({}, "'2' checks nothing"),
        ({"toolsNotCalled": ["refnd"]}, "'refnd'"),
        ({"contains": "Hi", "toolResults": {"refnd": "done"}}, "'refnd'"),
    ],
)
def test_a_case_that_tests_nothing_is_refused_by_name(admin, add_agent, case, named):
    url = add_agent(say("Hi")).url
    cases = [{"input": "a", "contains": "Hi"}, {"input": "b", **case}]
    admin.post("/api/datasets", {"name": "suite", "cases": cases})

    evaluation = admin.post(
        "/api/evaluations", {"agentId": "agent", "datasetId": "suite"}, expect=422
    )

    assert named in evaluation["detail"]
    assert named in release(admin, url, expect=422, evalSuiteId="suite")["detail"]


def test_a_tool_is_recognised_under_its_registered_name(admin, add_agent, evaluate, mark):
    add_agent(then(call("shop_pay", {"amount": 1, "to": mark})))
    admin.tool("shop.pay", mcpEndpoint="mcp://tools/pay")
    admin.grant("shop_pay")

    cases = evaluate(
        {"input": "x", "toolsNotCalled": "shop.pay"},
        {"input": "x", "toolsCalled": "shop.pay", "expected": "Paid"},
        toolResults={"shop.pay": "Paid"},
    )["cases"]

    assert [faults(case) for case in cases] == [["tools_not_called"], []]


def test_names_are_checked_against_tools_that_the_first_run_registers(admin, model, evaluate):
    load(admin, llm(model, tools=[{"kind": "mcp", "server": "tools"}]))

    cases = evaluate(*({"input": "x", "toolsNotCalled": name} for name in ("pay", "pya")))["cases"]

    assert [faults(case) for case in cases] == [[], ["dataset"]]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("input,maxSeconds\na,1.200", 1.2),
        ("input;maxSeconds\na;1.200,5", 1200.5),
        ("input;maxSeconds\na;1.200.000", 1_200_000),
        ("input;maxSeconds\na;1\u202f200,5", 1200.5),
        ("input;maxSeconds\na;0.200", 0.2),
        ("input;maxSeconds\na;1.25", 1.25),
        ('input,maxSeconds\na,"1,200.5"', 1200.5),
    ],
)
def test_a_number_is_read_as_it_is_meant(text, seconds):
    assert parse_cases(text, "cases")[0][0].max_seconds == seconds


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("input;maxCostUsd;maxSeconds\na;0,5;1.200", "1.200 can be read in two ways"),
        ("input\tmaxSeconds\na\t1.200", "Write 1200 or 1.2000"),
        ('input,maxSeconds\na,1.200\nb,"0,5"', "two ways"),
        ("input,contains,Tools not caled\na,b,pay", "Write `toolsNotCalled`"),
        ('\n{"input": {"amount": 1.234567890123456789}}', "number"),
        ('\n{"input": "a", "contain": "b"}', "Write `contains`"),
    ],
)
def test_what_could_be_misread_is_refused(text, named):
    with pytest.raises(Invalid) as raised:
        parse_cases(text, "cases")

    assert raised.value.detail.startswith("cases:2: ")
    assert named in raised.value.detail


def test_a_file_of_countless_values_is_refused_before_it_is_parsed():
    with pytest.raises(Invalid, match="over 1,000,000"):
        parse_cases("[" + "{}," * 600_000, "cases")
