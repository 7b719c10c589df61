"""One agent class on the real platform: called by a user, and delegated to."""

# ruff: noqa: F811

import pytest

from agentic_sdk import TokenUsage, done, request_tools, text_surface, tool_call
from tests.sdk.served import answer_in, install, own_run, path, served  # noqa: F401

USAGE = TokenUsage(input_tokens=7, output_tokens=3)


@pytest.mark.parametrize("restarts", [False, True], ids=["steady", "restarting"])
def test_it_asks_a_question_and_makes_an_approved_call(user, install, tools, mark, restarts):
    async def refund(request):
        if request.turn_number == 0:
            return text_surface("How much?", message="One question.", state_patch={"to": mark})
        if request.turn_number == 1:
            arguments = {"amount": int(answer_in(request)["value"]), "to": request.context["to"]}
            calls = [tool_call("pay", arguments), tool_call("lookup", {"id": mark})]
            return request_tools("Paying.", tool_calls=calls, token_usage=USAGE)
        return done(f"Done: {request.tool_results[0].output}", token_usage=USAGE)

    agent = install(refund, tools={"pay": {"requireApproval": True}, "lookup": {}})

    run = user.run()
    for context in ({"value": "12"}, {"confirmed": True}):
        assert user.wait(run)["status"] == "awaiting_input"
        (surface,) = user.pending(run)
        if restarts:
            agent.restart()
        assert tools.calls("pay", to=mark) == []
        user.answer(surface, **context)

    assert user.ended(run)["output"] == "Done: paid 12"
    assert own_run(user, run)["usage"]["totalTokens"] == 20
    (paid,), (_,) = tools.calls("pay", to=mark), tools.calls("lookup", id=mark)
    assert run["traceId"] in paid["meta"]["traceparent"]
    first, second, third = agent.requests
    assert {tool.name for tool in first.tools} == {"pay", "lookup"}
    assert second.context["hitl_response"]["respondedBy"] == "requester"
    assert third.tool_results[1].structured == {"id": mark, "status": "shipped"}
    roles = [message.role for message in third.messages]
    assert roles == ["user", "assistant", "user", "assistant", "tool", "tool"]
