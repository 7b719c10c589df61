"""A run waits for an agent that is down, and says what it had done if it fails."""

import asyncio
import time
from datetime import datetime

import pytest
from starlette.responses import Response

from tests.support.agents import Gate, call, calls, echo_results, fail, say, status, truncated


def busy(seconds):
    return Response(status_code=503, headers={"Retry-After": str(seconds)})


def test_a_run_shows_that_it_waits_two_minutes_for_its_agent(admin, user, add_agent):
    back = Gate()
    add_agent(status(503), [back, say("Back")])

    run = user.run(wait=0)

    notice = user.events_until(run, "CUSTOM", name="waiting_for_agent")[-1]["value"]
    waiting = user.get(f"/api/runs/{run['id']}")["waitingForAgent"]
    assert notice == {"agentId": "agent", **waiting}
    assert "HTTP 503" in waiting["cause"]
    since, until = (datetime.fromisoformat(waiting[key]) for key in ("since", "until"))
    assert (until - since).total_seconds() == 120
    back.open()
    ended = user.ended(run)
    assert (ended["output"], ended.get("waitingForAgent")) == ("Back", None)


def test_retry_after_is_honoured_even_when_the_run_is_resumed_meanwhile(user, add_agent):
    asked = []

    def noting(step):
        return lambda _body: asked.append(time.monotonic()) or step

    add_agent(noting(busy(2)), noting(say("Back")))
    run = user.run(wait=0)
    user.events_until(run, "CUSTOM", name="waiting_for_agent")

    user.post(f"/api/runs/{run['id']}/pause")
    user.post(f"/api/runs/{run['id']}/resume")

    assert user.ended(run)["output"] == "Back"
    assert asked[1] - asked[0] >= 2


def test_an_agent_that_asks_for_hours_fails_the_run_at_once(user, add_agent):
    agent = add_agent(busy(7200))

    error = user.run()["error"]

    assert (error["code"], len(agent.requests)) == ("agent_unreachable", 1)
    assert "7,200 s" in error["message"]


def test_a_run_that_waits_for_its_agent_can_be_cancelled(user, add_agent):
    add_agent(busy(100))
    run = user.run(wait=0)
    user.events_until(run, "CUSTOM", name="waiting_for_agent")

    assert user.post(f"/api/runs/{run['id']}/cancel", wait=60)["status"] == "cancelled"


def test_an_outage_does_not_use_up_the_tries_for_a_cut_stream(user, add_agent):
    add_agent(status(503), status(503), truncated(say("Half")), say("Whole"))

    assert user.run()["output"] == "Whole"


@pytest.mark.parametrize("ending", [fail("Out of ideas"), status(503)])
def test_a_failed_runs_error_names_the_writes_that_ran(admin, user, add_agent, mark, ending):
    step = calls(("pay", {"to": mark, "amount": 1}), ("echo", {"text": "hi"}), ("nothing", {}))
    add_agent(step, ending, limits={"retrySeconds": 0})
    admin.tool("pay")
    admin.tool("echo", category="read-only")
    admin.grant("pay")
    admin.grant("echo")

    run = user.run()

    assert run["error"]["message"].endswith("these writes were sent: pay (succeeded).")
    assert user.events(run)[-1]["message"] == run["error"]["message"]


def test_the_error_names_a_sub_agents_writes_too(admin, user, add_agent, mark):
    add_agent(call("invoke_agent", {"agentId": "payer", "message": "Pay"}), fail("Lost"))
    add_agent(call("pay", {"to": mark, "amount": 1}), echo_results, name="payer")
    admin.post("/api/agents/agent/delegates", {"agentId": "payer"})
    admin.tool("pay")
    admin.grant("pay")
    admin.grant("pay", "payer")

    assert user.run()["error"]["message"].endswith("these writes were sent: pay (succeeded).")


@pytest.mark.parametrize("frame", [b'data: {"type":"RAW"}\n\n', b":\n", b"\r"])
def test_an_agent_that_streams_for_ever_is_cut_off_once_and_soon(serve, user, add_agent, frame):
    async def endless(_body):
        while True:
            yield frame * 4096
            await asyncio.sleep(0)

    agent, server = add_agent(endless), serve.family()[0]
    before = server.cpu_times().user

    error = user.run()["error"]

    assert (error["code"], len(agent.requests)) == ("agent_protocol_error", 1)
    assert "600,000 lines" in error["message"]
    assert server.cpu_times().user - before < 20
