import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.agents import Gate, call, echo_results, fail, say
from tests.test_docs import examples

CSV = "id,input,contains\nfirst,Grüße,grüße\nsecond,two,2\n"
HOSTILE = "\x1b[2J\x08\ufffe ]]> <b>&amp; [red]x"


def parrot(body):
    said = body["messages"][-1]["content"]
    return {"crash": fail("It broke"), "hostile": say(HOSTILE)}.get(said) or say(said)


def test_one_command_gives_an_exit_code_and_a_report(agentic, admin, add_agent):
    add_agent(parrot, name="helper")
    Path("cases.csv").write_text(f"{CSV}<third>,hostile,kind\nfourth,crash,fine\n", "utf-8")
    command = examples("docs/how-to/evaluations.md", "sh")[0].split()[1:]

    shown = agentic(*command, expect=1)

    assert "Failed: version 1 on helper-cases: 1 of 4 passed (25%), and 90% are needed." in shown
    assert "\x1b" not in shown
    assert "[red]x" in shown
    (suite,) = ElementTree.parse("report.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["4", "2", "1"]
    cases = {case.get("name"): case for case in suite.iter("testcase")}
    assert [child.tag for child in cases["first"]] == ["system-out"]
    assert cases["second"].find("failure").get("message") == "contains failed: The reply lacks '2'."
    assert "⟨U+001B⟩[2J⟨U+0008⟩⟨U+FFFE⟩ ]]> <b>&amp;" in cases["<third>"].findtext("system-out")
    assert "It broke" in cases["fourth"].findtext("error")
    again = agentic.json("eval", "helper-cases", "--agent", "helper", "--threshold", 25)
    assert (again["passed"], again["evaluation"]["passRate"], len(again["cases"])) == (True, 25, 4)
    assert "version 1 on helper-cases: 1 of 4 passed" in agentic("status", "helper")


def test_the_manuals_cases_are_scored_as_shown(agentic, admin, add_agent):
    def helper(body):
        if (last := body["messages"][-1])["role"] == "tool":
            return echo_results(body)
        return call("lookup", {"id": "7"}) if "7" in last["content"] else say("I can chat.")

    add_agent(helper, name="helper")
    admin.tool("lookup")
    admin.grant("lookup", "helper")
    page = "docs/how-to/evaluations.md"
    Path("cases.csv").write_text(examples(page, "csv")[0])

    shown = agentic(*examples(page, "sh")[0].split()[1:], expect=1)

    assert shown.endswith(examples(page, "text")[0])


def test_a_judges_score_is_labelled_as_a_models(agentic, admin, add_agent, models):
    add_agent(parrot)
    models.reply = '{"pass": true, "reason": "It greets."}'
    cases = [{"input": "Hi", "judge": "It is kind"}]
    admin.post("/api/datasets", {"name": "tone", "cases": cases, "judgeModel": models.spec()})

    shown = agentic("eval", "tone", "--agent", "agent", "--junit", "out/report.xml")

    for text in (shown, Path("out/report.xml").read_text()):
        assert "judge (the opinion of the model openai/" in text


def test_two_versions_are_compared_case_by_case(agentic, admin, agents, add_agent):
    add_agent(parrot)
    admin.patch("/api/agents/agent", {"agUiUrl": agents.add(say("2")).url})
    Path("cases.csv").write_text(f"{CSV}third,any2,2\n", "utf-8")
    command = ("eval", "cases.csv", "--agent", "agent")

    shown = agentic(*command, "--compare", 1, expect=1)

    assert "worse   first\nbetter  second\n1 of 3 cases are unchanged." in shown
    assert "has no version 7" in agentic(*command, "--compare", 7, expect=1)
    older = agentic.json(*command, "--version", 1, expect=1)
    assert [case["passed"] for case in older["cases"]] == [True, False, True]


def test_a_dataset_is_made_from_past_runs(agentic, admin, add_agent, tools, mark):
    paying = call("pay", {"amount": 1, "to": mark})
    add_agent(paying, echo_results, paying, echo_results)
    admin.tool("pay")
    admin.grant("pay")
    run = admin.run()

    assert "has 1 case." in agentic("dataset", "past", "--run", run["id"], "--match", "contains")

    assert "1 of 1 passed" in agentic("eval", "past", "--agent", "agent")
    assert (admin.get("/api/datasets/past")["match"], len(tools.calls(to=mark))) == ("contains", 1)


def test_a_file_is_read_in_the_encodings_that_name_themselves(agentic):
    for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
        Path("cases.csv").write_text(f"\ufeff{CSV}", encoding)
        saved = agentic.json("dataset", "suite", "cases.csv", "--judge-model", "openai/a/b")
        assert (saved["cases"][0]["input"], saved["judgeModel"]["name"]) == ("Grüße", "a/b")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CSV.encode("cp1252"), "cases.csv: This is not plain UTF-8 text"),
        (b"i\0n\0p\0u\0t\0", "cases.csv: This is not plain UTF-8 text"),
        (b"question\nHi\n", "cases.csv:1: No row has the heading `input`"),
        (None, "cases.csv: No such file"),
    ],
)
def test_a_faulty_file_is_explained_and_leaves_no_earlier_report(
    agentic, add_agent, content, cause
):
    add_agent(parrot)
    Path("report.xml").write_text("<testsuites/>")
    if content:
        Path("cases.csv").write_bytes(content)

    assert cause in agentic("eval", "cases.csv", "--agent=agent", "--junit=report.xml", expect=1)
    assert not Path("report.xml").exists()


def test_ctrl_c_cancels_the_evaluation(agentic, admin, add_agent):
    add_agent([gate := Gate(), say("late")])
    Path("cases.jsonl").write_text('{"input": "Hi", "contains": "late"}')

    with agentic.start("eval", "cases.jsonl", "--agent", "agent") as screen:
        screen.until("0 of 1 cases scored")
        gate.wait_reached()
        screen.process.send_signal(signal.SIGINT)
        assert "The evaluation is cancelled." in screen.ends(130)

    assert [each["status"] for each in admin.items("/api/evaluations")] == ["cancelled"]


def test_the_report_does_not_replace_the_dataset(agentic, add_agent):
    add_agent(parrot)
    (file := Path("cases.csv")).write_text(CSV, "utf-8")

    shown = agentic("eval", file, "--agent=agent", "--junit", file.absolute(), expect=1)

    assert "Choose another place for --junit" in shown
    assert file.read_text("utf-8") == CSV
