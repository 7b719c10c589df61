"""The CrewAI and AutoGen adapters, on the real frameworks and the real orchestrator."""

import importlib
import json
from contextlib import ExitStack
from functools import cache

import httpx
import pytest

from tests.sdk.apart.harness import AgentProcess, ScriptedModel
from tests.support.agents import call, echo_results
from tests.support.serving import serve_in_thread

both = pytest.mark.parametrize("framework", ["crewai", "autogen"])


@pytest.fixture(scope="module")
def model():
    model = ScriptedModel()
    with serve_in_thread(model.app) as model.url:
        yield model


@pytest.fixture(scope="module")
def process_of(model, tmp_path_factory):
    with ExitStack() as stack:
        yield cache(
            lambda name: stack.enter_context(
                AgentProcess(name, tmp_path_factory.mktemp(name), model.url)
            )
        )


@pytest.fixture
def register(admin, process_of):
    def register(framework, variant="plain", **conditions):
        process = process_of(framework)
        admin.post("/api/agents", {"name": "agent", "agUiUrl": f"{process.url(variant)}/ag-ui"})
        admin.tool("pay")
        admin.grant("pay", **conditions)
        return process

    return register


@both
def test_an_approved_call_outlives_the_process_and_the_session_goes_on(
    framework, register, model, user, tools, mark
):
    process = register(framework, requireApproval=True)
    pay = ("pay", {"amount": 5, "to": mark})
    model.will([("note", {"text": mark})], [pay], "Paid five.", "It was five.", "Hello.")
    (surface,) = user.pending(run := user.run("Settle {bill} 17"))
    assert surface["toolCall"]["arguments"] == pay[1]
    assert not tools.calls(to=mark)

    process.restart()
    user.approve(surface)

    run = user.ended(run)
    assert (run["output"], run["usage"]["totalTokens"]) == ("Paid five.", 3 * 13)
    assert model.read(2, "tool") == [f"noted {mark}", "paid 5"]
    assert (len(tools.calls(to=mark)), process.notes().count(mark)) == (1, 1)

    second = user.run("How much?", sessionId=run["sessionId"])
    assert (second["output"], second["usage"]["totalTokens"]) == ("It was five.", 13)
    said = ["Settle {bill} 17", "Paid five.", "How much?"]
    assert [text for text in model.read(3) if text in said] == said

    assert user.run("Good day")["output"] == "Hello."
    assert model.read(4) == [text.replace(said[0], "Good day") for text in model.read(0)]


@both
def test_the_manuals_agent_pauses_when_delegated_to(
    framework, process_of, admin, add_agent, model, user, tools, mark
):
    admin.post("/api/agents", {"name": "worker", "a2aUrl": process_of(framework).url("documented")})
    add_agent(call("invoke_agent", {"agentId": "worker", "message": "Settle it"}), echo_results)
    admin.post("/api/agents/agent/delegates", {"agentId": "worker"})
    admin.tool("pay")
    admin.grant("pay")
    admin.grant("pay", "worker", requireApproval=True)
    model.will([("pay", {"amount": 5, "to": mark})], "Paid five.")
    run = user.run()
    (surface,) = user.items("/api/surfaces", status="pending")
    assert not tools.calls(to=mark)
    user.approve(surface)

    assert "Paid five." in user.ended(run)["output"]
    assert (model.read(1, "tool"), len(tools.calls(to=mark))) == (["paid 5"], 1)
    assert ("in euros" in json.dumps(model.requests)) == (framework == "crewai")


@both
def test_two_sessions_at_once_share_no_words_and_no_tokens(framework, register, model, user):
    register(framework)
    model.will("Yes.", "Yes.")
    model.may_answer.clear()
    runs = []
    for secret in ("apple", "pear"):
        model.asked.clear()
        runs.append(user.run(secret, wait=0))
        assert model.asked.wait(60)
    model.may_answer.set()

    assert [user.ended(run)["usage"]["totalTokens"] for run in runs] == [13, 13]
    assert model.read(1) == [text.replace("apple", "pear") for text in model.read(0)]


@both
def test_calls_side_by_side_each_get_their_own_verdict(
    framework, register, model, user, tools, mark
):
    process = register(framework, requireApproval=True)
    payments = [("pay", {"amount": amount, "to": mark}) for amount in (1, 2)]
    model.will([*payments, ("note", {"text": mark})], "One of two.")
    run = user.run()
    one, two = sorted(user.pending(run), key=lambda s: s["toolCall"]["arguments"]["amount"])
    user.answer(one, confirmed=False, reason="Not that one")
    user.approve(two)

    assert user.ended(run)["output"] == "One of two."
    rejected, paid, noted = model.read(1, "tool")
    assert "Not that one" in rejected
    assert (paid, noted) == ("paid 2", f"noted {mark}")
    assert (len(tools.calls(to=mark)), process.notes().count(mark)) == (1, 1)


@both
def test_a_call_that_the_model_repeats_is_a_new_call(framework, register, model, user, tools, mark):
    register(framework)
    pay = [("pay", {"amount": 1, "to": mark})]
    model.will(pay, pay, "Twice.")

    assert user.run()["output"] == "Twice."
    assert len(tools.calls(to=mark)) == 2


@both
def test_a_failing_model_fails_the_run_and_repeats_no_call(
    framework, register, model, user, tools, mark
):
    register(framework)
    pay = [("pay", {"amount": 1, "to": mark})]
    model.will(pay, 400, pay, "Paid again.")
    assert (run := user.run())["status"] == "failed"
    assert len(tools.calls(to=mark)) == 1

    model.will("A fresh start.")
    assert user.run(sessionId=run["sessionId"])["output"] == "A fresh start."


@both
def test_the_model_sees_skills_and_schemas_while_the_server_stays_free(
    framework, process_of, model
):
    url = process_of(framework).url()
    schema = {"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]}
    given = {
        "threadId": "thread",
        "runId": "run",
        "messages": [{"id": "1", "role": "user", "content": "Hello"}],
        "tools": [{"name": "stock", "description": "Counts stock.", "parameters": schema}],
        "forwardedProps": {
            "skills": [{"name": "tone", "version": 1, "instructions": "Be {brief}"}]
        },
    }
    model.will("Hi.")
    model.may_answer.clear()
    with httpx.stream("POST", f"{url}/ag-ui", json=given, timeout=60) as response:
        assert model.asked.wait(60)
        assert httpx.get(f"{url}/health", timeout=20).is_success
        model.may_answer.set()
        assert b"RUN_FINISHED" in response.read()

    instructions = "\n".join(model.read(0, "system"))
    assert "Be exact." in instructions
    assert "Be {brief}" in instructions
    stock = model.requests[0]["tools"][0]["function"]
    assert (stock["name"], stock["description"]) == ("stock", "Counts stock.")
    assert schema.items() <= stock["parameters"].items()


@both
def test_a_tool_of_its_own_cannot_pass_for_the_platforms(framework, register, admin, user):
    register(framework)
    admin.tool("note", mcpEndpoint="mcp://tools/echo")
    admin.grant("note")

    assert "both have note" in user.run()["error"]["message"]


PAY = [("pay", {"amount": 7, "to": None})]
DELEGATE = [("delegate_work_to_coworker", {"task": "Pay", "context": "Now", "coworker": "Clerk"})]
IN_WORDS = 'Thought: pay\nAction: pay\nAction Input: {"amount": 7}'


@pytest.mark.parametrize(
    ("framework", "variant", "answers", "output"),
    [
        ("crewai", "text", [IN_WORDS, "Thought: done\nFinal Answer: Done."], "Done."),
        ("crewai", "two-tasks", ["Checked.", PAY, "Done."], "Done."),
        ("crewai", "background", [PAY, "Done."], "Done."),
        ("crewai", "timed", [PAY, "Done."], "Done."),
        ("crewai", "guarded", ["Soon.", PAY, "Done."], "Done."),
        ("crewai", "managed", [DELEGATE, PAY, "Paid.", "Done."], "Done."),
        ("crewai", "typed", [PAY, '{"total":7}'], '{"total":7}'),
        ("autogen", "streamed", [[("pay", [7])], [("pay", {"amount": 7})], "Done."], "Done."),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_shapes_pause_and_pay_for_each_answer_once(
    framework, variant, answers, output, register, model, user
):
    register(framework, variant, requireApproval=True)
    model.will(*answers)
    (surface,) = user.pending(run := user.run())
    assert surface["toolCall"]["arguments"] == {"amount": 7}
    user.approve(surface)

    run = user.ended(run)
    assert (run["output"], run["usage"]["totalTokens"]) == (output, 13 * len(answers))
    assert len(model.requests) == len(answers)
    assert "paid 7" in json.dumps(model.requests)
    assert [each["content"] for each in user.messages(run, "assistant") if each.get("content")] == [
        output
    ]


@both
def test_the_model_gets_only_the_type_of_an_own_tools_exception(framework, register, model, user):
    register(framework)
    model.will([("note", {"text": "unwritable"})], [("note", {"text": []})], "Sorry.")

    assert user.run()["output"] == "Sorry."
    raised, invalid = model.read(2, "tool")
    assert "OSError" in raised
    assert "valid string" in invalid
    assert "hunter2" not in json.dumps(model.requests)


def test_importing_the_adapter_turns_crewais_telemetry_off(process_of):
    answer = httpx.get(process_of("crewai").url("crewai-telemetry-is-off"), timeout=60)

    assert answer.json() == [True, True]


def test_a_crew_that_would_read_the_terminal_is_refused(register, user):
    register("crewai", "terminal")

    assert "`human_input`" in user.run()["error"]["message"]


@both
def test_a_missing_extra_is_named(framework):
    with pytest.raises(ImportError, match=rf"pip install 'agentic-hub-sdk\[{framework}\]'"):
        importlib.import_module(f"agentic_sdk.adapters.{framework}")
