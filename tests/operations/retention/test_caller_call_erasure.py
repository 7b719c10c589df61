"""Erasing what a program sent to `/api/calls`."""

from tests.support.caller import asker, code_of, function


def test_all_of_a_call_is_erased_and_its_key_runs_nothing_again(admin, user, tables, mark):
    admin.post("/api/agents", {"name": "agent", "trustUserMessage": True})
    function(admin)
    program = asker(admin)
    request = {"key": mark, "sessionId": mark, "userMessage": mark, "hook": True}
    request |= {"workingDirectory": f"/{mark}", "workspace": {"project": mark, "home": mark}}
    done = program.call("pay", {"to": mark}, result=mark, **request)
    assert {"caller_calls", "call_results", "messages"} <= tables.holding(mark)

    assert admin.delete("/api/users/requester/content")["runs"] == 2

    assert tables.holding(mark) == set()
    assert code_of(program.ask("pay", {"to": mark}, **request)) == "erased"
    assert code_of(program.report(done, result=mark)) == "erased"
