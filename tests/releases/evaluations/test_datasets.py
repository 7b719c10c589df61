"""Datasets from files as people save them, and from past runs."""

import pytest

from tests.support.agents import call, echo_results
from tests.test_docs import examples

CSV = (
    "id,input,expected,toolsCalled,maxCostUsd,approve\n"
    'a,"Hi, you",007,"x, y",0.5,no\nb,"1\n2",,,,\n'
)
CASES = [
    {"id": "a", "input": "Hi, you", "expected": "007", "toolsCalled": ["x", "y"]}
    | {"maxCostUsd": 0.5, "approve": False, "toolResults": {}, "answers": []},
    {"id": "b", "input": "1\n2", "approve": True, "toolResults": {}, "answers": []},
]
LINES = (
    '{"id": "a", "input": "Hi, you", "expected": "007", "toolsCalled": ["x", "y"], '
    '"maxCostUsd": 0.5, "approve": false}\n{"id": "b", "input": "1\\n2"}\n'
)


def bring(admin, text, expect=None, **fields):
    body = {"name": "suite", "text": text, "source": "cases", **fields}
    return admin.post("/api/datasets/import", body, expect=expect)


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        "Our cases,,\n,,,,,\n" + CSV.replace("\nb,", "\n,,,,,\n\nb,"),
        "sep=;\n ID ;Input;Expected Output;Tools called;Max cost (USD);Approve\n"
        'a;Hi, you;007;"x; y";0,50;FALSE\nb;"1\n2"\n',
        "id\tinput\texpected\ttools_called\tmax_cost_usd\tapprove\t\n"
        'a\tHi, you\t007\tx y\t$0.50\tN\t\nb\t"1\n2"\n',
        LINES,
        "\ufeff\r\n" + LINES.replace("}\n", "}\r\n\r\n"),
        "[\n" + LINES.replace("}\n{", "},\n{") + "]",
    ],
)
def test_a_file_as_people_save_it_gives_the_same_cases(admin, text):
    assert bring(admin, text)["cases"] == CASES


@pytest.mark.parametrize(
    ("text", "line", "named"),
    [
        ("question,answer\nHi,Ho\n", 1, "heading `input`"),
        ("input\n", 1, "no cases"),
        ("input,Input\na,b\n", 1, "Two columns"),
        ("input,expected\nHi, you,Ho\n", 2, "Quote a cell"),
        ("input,expected\nHi,Ho\n,Ho\n", 3, "`input`"),
        ('input\nHi\n"Ho\n', 3, "not valid CSV"),
        ('input;maxSeconds\nHi;"1,500"\n', 2, "two ways"),
        ("input,maxCostUsd\nHi,Infinity\n", 2, "finite"),
        ('{"input": null}', 1, "`input` is missing or empty"),
        ("input,toolResults\nHi,paid\n", 2, "must be JSON"),
        ("input,pattern\nHi,(?<=a)b\n", 2, "RE2"),
        ('{"input": "a"}\n{"input": "b",}\n', 2, "not JSON"),
        ('{"input": "a"}\n\n"b"\n', 3, "an object"),
        ("input,maxSeconds\nHi,inf\n", 2, "finite"),
        ("input,maxCostUsd\nHi,1e999\n", 2, "finite"),
        ('{"input": "a", "Input": "b"}', 1, "Two keys"),
        ('{"input": ""}', 1, "`input` is missing or empty"),
        pytest.param('{"input": {"a": "' + "x" * 2_000_000 + '"}}', 1, "at most", id="huge"),
    ],
)
def test_a_mistake_is_named_with_its_line(admin, text, line, named):
    detail = bring(admin, text, expect=422)["detail"]

    assert detail.startswith(f"cases:{line}: ")
    assert named in detail


def test_a_file_named_as_json_lines_is_not_taken_for_csv(admin):
    refusal = bring(admin, f"# Our cases\n{LINES}", expect=422, source="cases.jsonl")

    assert refusal["detail"].startswith("cases.jsonl:1: This is not JSON")


def test_a_new_file_replaces_the_cases_and_keeps_the_terms(admin):
    bring(admin, CSV, match="contains")

    dataset = bring(admin, "input,Notes\nHi,Mine\n")

    assert (dataset["match"], [case["id"] for case in dataset["cases"]]) == ("contains", ["1"])
    assert dataset["warnings"] == ["cases: `Notes` is not read."]
    assert "`judgeModel`" in bring(admin, "input,judge\nHi,Kind\n", expect=422)["detail"]


def test_a_past_run_becomes_a_case_that_its_agent_passes(admin, add_agent, tools, mark):
    paying = call("pay", {"amount": 3, "to": mark})
    add_agent(lambda body: paying if len(body["messages"]) == 1 else echo_results(body))
    admin.tool("pay")
    admin.grant("pay")
    run = admin.run("Pay")

    (case,) = admin.post("/api/datasets/import", {"name": "suite", "runIds": [run["id"]]})["cases"]

    assert (case["input"], case["expected"]) == ("Pay", "paid 3")
    assert (case["toolsCalled"], case["toolResults"]) == (["pay"], {"pay": "paid 3"})
    assert admin.post("/api/evaluations", {"agentId": "agent", "datasetId": "suite"}, wait=60)[
        "passed"
    ]
    assert len(tools.calls(to=mark)) == 1
    body = {"name": "theirs", "runIds": [run["id"]]}
    admin.user("developer", "developer").post("/api/datasets/import", body, expect=404)
    admin.patch("/api/agents/agent", {"retention": {"ttlSeconds": 3600}})
    admin.post("/api/datasets/import", body | {"runIds": [admin.run()["id"]]}, expect=422)


def test_the_manuals_files_load(admin):
    for language in ("csv", "jsonl"):
        dataset = bring(admin, examples("docs/how-to/evaluations.md", language)[0])
        assert (len(dataset["cases"]), dataset["warnings"]) == (2, [])


def test_a_cell_may_hold_a_json_list(admin):
    text = 'input,contains,toolsNotCalled\nHi,"[""a, b"", ""c""]","[""pay""]"\nHo,[1],[]\n'

    cases = bring(admin, text)["cases"]

    read = [(case["contains"], case["toolsNotCalled"]) for case in cases]
    assert read == [(["a, b", "c"], ["pay"]), (["[1]"], [])]
