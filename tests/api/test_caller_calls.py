"""Calls that run in the caller: asking, waiting for people, and reporting."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.agents import call, echo_results
from tests.support.caller import asker, code_of, function, run_of, surface_of
from tests.support.stack import WAIT, error_of
from tests.support.windows import windows

AMOUNT = {"type": "object", "properties": {"amount": {"type": "integer"}}}


@pytest.fixture
def program(admin, user):
    admin.post("/api/agents", {"name": "agent"})
    return asker(admin)


def approver_of_pay(admin, **terms):
    """Registers `pay`, which needs the approval of the user `approver`."""
    policy = {"name": "payments", "approvers": {"users": ["approver"]}, **terms}
    approver = admin.user("approver")
    admin.post("/api/approval-policies", policy)
    admin.post("/api/tools", {"name": "pay", "runsIn": "caller", "inputSchema": AMOUNT})
    admin.grant("pay", approvalPolicy="payments")
    return approver


def at_once(count, work):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


def types(admin, answer):
    return [event["type"] for event in admin.audit(run_of(answer))]


def test_an_allowed_call_is_given_once_and_keeps_its_first_result(admin, program):
    function(admin)

    asked = program.ask("pay", {"amount": 3}, key="k")
    again = program.ask("pay", {"amount": 3}, key="k")
    done = program.report(asked, result={"paid": 3, "note": None})

    assert (asked["status"], asked["arguments"], asked["attempt"]) == ("run", {"amount": 3}, 1)
    assert (again["id"], again["status"], again["waitingFor"]) == (asked["id"], "waiting", "report")
    assert (done["status"], done["result"]) == ("finished", {"paid": 3, "note": None})
    assert program.report(asked, error="Changed my mind") == done
    assert program.ask("pay", {"amount": 3}, key="k") == done
    assert sorted(types(admin, done)) == ["run:finish", "run:start", "tool:decision", "tool:result"]
    assert admin.get(f"/api/runs/{done['runId']}")["status"] == "completed"
    assert program.ask("pay", {"amount": 4}, key="k", expect=409)["code"] == "idempotency_conflict"
    program.ask("pay", {"amount": 3}, key="k", sessionId="other", expect=409)


def test_every_kind_of_result_comes_back_as_it_was(admin, program):
    function(admin)

    for result in ("text", "", "a\0b", None, 0, False, [], {}, [1, {"a": None}]):
        assert program.call("pay", result=result)["result"] == result
    failed = program.report(program.ask(), error="No funds")
    assert failed["error"] == {"code": "tool_error", "message": "No funds"}
    for body in ({}, {"result": 1, "error": "x"}):
        program.report(failed, expect=422, **body)


def test_a_write_that_ran_succeeds_whatever_its_result(admin, program):
    function(admin, outputSchema=AMOUNT)

    for body in (
        {"result": {"amount": "x"}},
        {"result": "text"},
        {"result": "x" * 2**24},
        {"unusable": "it is a socket"},
    ):
        done = program.report(program.ask(), **body)
        assert (done["status"], done["error"]) == ("finished", None)
        assert "do not repeat" in done["resultError"]["message"]


def test_refusals_say_why_and_take_no_report(admin, program):
    function(admin, inputSchema=AMOUNT)
    admin.policy("forbid (principal, action, resource);")

    unknown, denied = program.ask("refund"), program.ask("pay", {"amount": 1})

    assert code_of(unknown) == "unknown_tool"
    assert "agentic register FILE --agent agent" in unknown["error"]["message"]
    assert code_of(denied) == "denied"
    assert code_of(program.ask("pay", {"amount": "x"})) == "invalid_arguments"
    assert program.report(denied, result=1, expect=409)["code"] == "not_running"


def test_only_the_same_agent_and_user_see_a_call(admin, program):
    function(admin)
    admin.post("/api/agents", {"name": "other"})
    admin.user("colleague")
    asked = program.ask(key="k")

    for stranger in (asker(admin, "other"), asker(admin, user="colleague")):
        stranger.look(asked, expect=404)
        stranger.resume(asked, expect=404)
        stranger.report(asked, result=1, expect=404)
        stranger.post(f"/api/calls/{asked['id']}/cancel", expect=404)
        assert stranger.ask(key="k")["id"] != asked["id"]
    assert asker(admin).ask(key="k")["id"] == asked["id"]


def test_of_many_who_wait_one_runs_the_edited_call(admin, program):
    approver = approver_of_pay(admin, allowEdit=True)
    asked = at_once(4, lambda _: program.ask("pay", {"amount": 9}, key="k"))
    assert len({each["url"] for each in asked}) == 1

    def wait(_):
        answer = program.ask("pay", {"amount": 9}, key="k", wait=WAIT)
        if answer["status"] == "run":
            program.report(answer, result=f"paid {answer['arguments']['amount']}")
        return answer

    with ThreadPoolExecutor(4) as pool:
        waiting = pool.map(wait, range(4))
        approver.approve(surface_of(asked[0]), editedArgs={"amount": 2})
        answers = Counter((each["status"], each["result"]) for each in waiting)

    assert answers == {("run", None): 1, ("finished", "paid 2"): 3}
    assert admin.ended(run_of(asked[0]))["status"] == "completed"


def test_authority_is_checked_when_the_approval_is_collected(admin, program):
    function(admin, asks=True)
    asked = program.ask()
    admin.approve(surface_of(asked))
    assert program.look(asked)["waitingFor"] == "caller"

    admin.post("/api/stops", {"tenant": True})

    assert code_of(program.resume(asked)) == "denied"


def test_a_request_that_has_gone_collects_nothing(admin, program):
    function(admin, asks=True)
    asked = program.ask()
    path = f"/api/calls/{asked['id']}/resume?wait=30"
    with pytest.raises(httpx.ReadTimeout):
        program.http.post(path, headers=program.headers, timeout=0.3)

    admin.approve(surface_of(asked))

    assert program.look(asked)["attempt"] == 0
    assert program.resume(asked)["status"] == "run"


def test_an_approval_that_nobody_collects_expires(admin, program):
    approver = approver_of_pay(admin)
    for window in windows(1):
        admin.patch("/api/approval-policies/payments", {"expiresInSeconds": window.seconds})
        with window:
            asked = program.ask()
            approver.approve(surface_of(asked))

        admin.ended(run_of(asked))

    late = program.resume(asked)
    assert (code_of(late), late["attempt"]) == ("expired", 0)
    assert "did not ask again" in late["error"]["message"]


def test_a_call_is_withdrawn_by_its_caller_or_with_its_key(admin, program):
    function(admin, asks=True)
    first, second = program.ask(), program.ask(sessionId="s")

    assert code_of(program.post(f"/api/calls/{first['id']}/cancel")) == "cancelled"
    admin.delete(f"/api/agents/agent/keys/{program.key_id}")

    assert [admin.ended(run_of(each))["status"] for each in (first, second)] == ["cancelled"] * 2
    assert not admin.items("/api/surfaces", status="pending")
    program.resume(second, expect=401)


def lost(program, asked):
    """Returns once the report is overdue."""
    while (answer := program.resume(asked, wait=0.1))["waitingFor"] == "report":
        pass
    return answer


def test_without_a_report_only_a_person_gives_another_run(admin, program):
    function(admin, timeoutSeconds=0.05)
    asked = program.ask()
    surface = surface_of(lost(program, asked))
    assert admin.get(f"/api/surfaces/{surface['id']}")["kind"] == "outcome_unknown"

    admin.answer(surface, selected=["retry"])

    again = program.resume(asked, wait=WAIT)
    assert (again["status"], again["attempt"]) == ("run", 2)
    assert program.report(asked, result="old", attempt=1)["status"] == "waiting"
    assert program.report(asked, result="new", attempt=2)["result"] == "new"


def test_a_late_report_settles_the_question(admin, program):
    function(admin, timeoutSeconds=0.05)
    asked = program.ask()
    admin.events_until(run_of(asked), "ACTIVITY_SNAPSHOT")  # Nobody asks: the workflow notices.

    assert program.report(asked, result="paid")["result"] == "paid"
    program.report(asked, result="paid")

    assert not admin.items("/api/surfaces", status="pending")
    assert types(admin, asked).count("tool:late_result") == 1
    assert program.ask()["status"] == "run"


def test_a_call_that_is_safe_to_repeat_is_given_again(admin, program):
    function(admin, timeoutSeconds=0.05, idempotent=True)

    again = lost(program, program.ask())

    assert (again["status"], again["attempt"]) == ("run", 2)


def test_a_hooks_unreported_call_holds_nothing_up(admin, program):
    function(admin, timeoutSeconds=0.05, idempotent=True)

    closed = lost(program, program.ask(hook=True, sessionId="s"))

    assert code_of(closed) == "outcome_unknown"
    assert program.ask(hook=True, sessionId="s")["status"] == "run"
    assert not admin.items("/api/surfaces")


def test_a_hooks_repeat_collects_the_approval_once(admin, program):
    function(admin, asks=True)
    same = {"arguments": {"amount": 1}, "hook": True, "sessionId": "s"}
    first = program.ask(key="1", **same)
    assert program.ask(key="2", **same)["url"] == first["url"]
    assert program.ask(**same | {"sessionId": "t"})["url"] != first["url"]
    admin.approve(surface_of(first))

    answers = at_once(3, lambda n: program.ask(key=f"again-{n}", **same))

    (winner,) = (n for n, answer in enumerate(answers) if answer["status"] == "run")
    assert [answer["id"] for answer in answers].count(first["id"]) == 1
    headers = {"Idempotency-Key": f"again-{winner}"}
    done = program.post("/api/calls/result", {"result": "ok"}, headers=headers)
    assert (done["id"], done["result"]) == (first["id"], "ok")


def test_a_hook_with_no_call_id_reports_by_the_arguments_that_ran(admin, program):
    approver = approver_of_pay(admin, allowEdit=True)
    asked = program.ask("pay", {"amount": 9}, hook=True)
    approver.approve(surface_of(asked), editedArgs={"amount": 2})
    assert program.resume(asked)["status"] == "run"
    report = {"result": "ok", "call": {"tool": "pay", "arguments": {"amount": 2}}}

    assert program.post("/api/calls/result", report)["id"] == asked["id"]
    program.post("/api/calls/result", report, expect=404)


def test_guardrails_redact_what_runs_and_what_returns(admin, program):
    function(admin)
    admin.post(
        "/api/guardrails",
        {"name": "mail", "detector": "personal-data", "action": "redact"}
        | {"stages": ["arguments", "results"]},
    )

    asked = program.ask("pay", {"to": "ann@example.com"})
    done = program.report(asked, result={"copy": "bob@example.com"})

    assert (asked["status"], done["status"]) == ("run", "finished")
    assert "redacted" in asked["arguments"]["to"]
    assert "redacted" in done["result"]["copy"]


def test_a_total_for_each_session_holds_for_calls_side_by_side(admin, program):
    function(admin)
    admin.post("/api/totals", {"name": "paid", "tools": ["pay"], "per": ["session"]})
    admin.policy(
        'forbid (principal, action, resource == Tool::"pay") when { context.totals.paid > 2 };'
    )

    answers = at_once(5, lambda _: program.ask(sessionId="s"))

    assert Counter(answer["status"] for answer in answers) == {"run": 2, "finished": 3}
    assert program.ask(sessionId="t")["status"] == "run"


def test_relative_paths_start_in_the_working_directory(admin, program):
    schema = {"type": "object", "properties": {"path": {"type": "string"}}}
    function(admin, inputSchema=schema, argumentKinds={"path": "path"})
    admin.policy(
        'forbid (principal, action, resource == Tool::"pay") '
        'unless { context.paths.allUnder.contains("/work") };'
    )

    assert program.ask("pay", {"path": "a"}, workingDirectory="/work/src")["status"] == "run"
    assert code_of(program.ask("pay", {"path": "../a"}, workingDirectory="/work")) == "denied"
    assert code_of(program.ask("pay", {"path": "a"})) == "denied"


def test_the_card_says_where_the_call_would_run(admin, program):
    function(admin, asks=True)

    surface = surface_of(program.ask(workingDirectory="/work"))

    (note,) = admin.get(f"/api/surfaces/{surface['id']}")["notes"]
    assert note["text"] == "This runs in /work."


def test_a_standing_approval_covers_its_session(admin, program):
    approver = approver_of_pay(admin, allowStanding=True)

    approver.approve(surface_of(program.ask(sessionId="s")), standing=True)

    assert program.ask("pay", {"amount": 1}, sessionId="s")["status"] == "run"
    assert program.ask("pay", {"amount": 1}, sessionId="t")["status"] == "waiting"


def test_only_calls_that_the_server_is_executing_count_as_running(admin, program, tools, mark):
    function(admin)
    admin.tool("hold")
    admin.grant("hold")

    with ThreadPoolExecutor(64) as pool:
        held = [pool.submit(program.ask, "hold", {"key": mark}, wait=WAIT) for _ in range(64)]
        tools.wait_for_calls(64, "hold", key=mark)
        refused = program.send(
            "POST", "/api/calls", {"tool": "hold"}, headers={"Idempotency-Key": "k"}
        )
        own = program.ask()
        tools.release(mark)

    assert (refused.status_code, refused.json()["code"]) == (429, "rate_limited")
    assert own["status"] == "run"
    assert {each.result()["status"] for each in held} == {"finished"}


def test_the_server_executes_its_own_tools(admin, program, tools, mark):
    admin.tool("pay")
    admin.grant("pay")

    answers = [program.ask("pay", {"amount": 3, "to": mark}, key="k") for _ in range(2)]

    assert [(each["status"], each["error"]) for each in answers] == [("finished", None)] * 2
    assert len(tools.calls(to=mark)) == 1
    program.report(answers[0], result=1, expect=409)


@pytest.mark.parametrize("own", [{"runsIn": "caller"}, {"hook": True}])
def test_a_callers_own_function_never_runs_a_tool_of_that_name(admin, program, tools, mark, own):
    admin.tool("pay")
    admin.grant("pay")

    answer = program.ask("pay", {"amount": 3, "to": mark}, **own)

    assert (code_of(answer), tools.calls(to=mark)) == ("tool_unavailable", [])
    assert "another name" in answer["error"]["message"]


def test_an_ordinary_run_cannot_call_a_callers_function(admin, user, add_agent):
    add_agent(call("pay", {}), echo_results)
    function(admin)

    (result,) = user.messages(user.run(), "tool")

    assert error_of(result) == "tool_unavailable"
    assert "/api/calls" in result["content"]
