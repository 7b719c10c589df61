"""A flow that is started again after a crash, and programs that share an agent's name."""

import asyncio
import subprocess
import sys

import pytest

import agentic_sdk.flows as af
from agentic_sdk import PlatformClient, PlatformError, RunFailedError
from tests.support.agents import call, echo_results, fail, say
from tests.support.conversations import instructed, llm
from tests.support.processes import environment

PAYER = af.Agent.registered("agent")

SCRIPT = """
import os, sys
import agentic_sdk.flows as af

def note():
    print("noted", flush=True)
    if sys.argv[1] == "crash":
        os._exit(9)

async def flow(message):
    paid = await af.Agent.registered("agent")(message).isolated()
    await af.Agent.registered("noter", tools=[note])(message)
    return paid

print(af.Runner(flow).run_sync("Pay"))
"""


@pytest.fixture
def payments(admin, add_agent, tools, mark):
    """Each run of `agent` pays once. Returns a function that counts the payments."""

    def pay(body):
        is_paid = body["messages"][-1]["role"] == "tool"
        return echo_results(body) if is_paid else call("pay", {"amount": 5, "to": mark})

    add_agent(pay)
    admin.tool("pay")
    admin.grant("pay")
    return lambda: len(tools.calls("pay", to=mark))


def crashing_once(*steps):
    crashes = [OSError("The disk is full.")]

    async def flow(message):
        results = [await step(message) for step in steps]
        if crashes:
            raise crashes.pop()
        return results

    return flow


def test_a_killed_flow_repeats_no_write_and_a_finished_one_starts_afresh(
    admin, add_agent, payments, tmp_path
):
    add_agent(*[call("note"), say("Noted")] * 2, name="noter")
    settings = environment(
        AGENTIC_PLATFORM_URL=admin.url, AGENTIC_TOKEN=admin.token, XDG_STATE_HOME=tmp_path
    )

    def start(mode):
        command = [sys.executable, "-c", SCRIPT, mode]
        return subprocess.run(command, env=settings, capture_output=True, text=True).stdout

    assert (start("crash"), payments()) == ("noted\n", 1)
    assert (start("finish"), payments()) == ("paid 5\n", 1)
    assert (start("finish"), payments()) == ("noted\npaid 5\n", 2)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


async def test_equal_calls_phases_and_inner_flows_are_each_resumed(client, payments):
    async def in_a_phase(message):
        async with af.phase("Pay", persist=True):
            return await asyncio.gather(PAYER(message), PAYER(message))

    flow = crashing_once(PAYER, in_a_phase, af.Runner(PAYER, client=client))
    runner = af.Runner(flow, "talk", client=client)
    with pytest.raises(OSError, match="disk"):
        await runner("Pay")
    history = await client.list_messages("talk")

    assert await runner("Pay") == ["paid 5", ["paid 5", "paid 5"], "paid 5"]
    assert (payments(), await client.list_messages("talk")) == (4, history)


async def test_the_same_message_at_the_same_time_is_a_flow_of_its_own(client, payments):
    paid, may_end = asyncio.Event(), asyncio.Event()

    async def flow(message):
        await PAYER(message)
        if not paid.is_set():
            paid.set()
            await may_end.wait()

    runner = af.Runner(flow, client=client)
    first = asyncio.create_task(runner("Pay"))
    await paid.wait()
    await runner("Pay")
    may_end.set()
    await first

    assert payments() == 2


async def test_a_session_that_has_moved_on_does_not_resume(client, payments):
    runner = af.Runner(crashing_once(PAYER), "talk", client=client)
    with pytest.raises(OSError, match="disk"):
        await runner("Yes")

    await runner("Another")
    await runner("Yes")

    assert payments() == 3


async def test_a_key_needs_no_journal_and_outlasts_the_flows_end(client, payments, journals):
    runner = af.Runner(crashing_once(PAYER), client=client)
    with pytest.raises(OSError, match="disk"):
        await runner("Pay", key="order-1")
    assert list(journals.iterdir()) == []

    for _ in range(2):
        assert (await runner("Pay", key="order-1"), payments()) == (["paid 5"], 1)
    await runner("Pay", key="order-2")
    assert payments() == 2


async def test_a_flow_that_makes_another_call_the_second_time_is_stopped(client, payments):
    times = iter(["09:00", "09:05"])
    runner = af.Runner(crashing_once(lambda _: PAYER(f"Pay at {next(times)}")), client=client)
    with pytest.raises(OSError, match="disk"):
        await runner("Pay")

    with pytest.raises(PlatformError) as caught:
        await runner("Pay")

    assert (caught.value.code, payments()) == ("flow_not_resumable", 1)


async def test_a_failed_call_is_made_again_only_if_it_ran_no_tool(
    client, add_agent, payments, mark
):
    outcomes = [say("Fine"), fail("Down")]
    add_agent(lambda _: outcomes.pop(), name="flaky")
    add_agent(call("pay", {"amount": 5, "to": mark}), fail("Down"), name="halfway")
    await client.grant_tool("pay", "halfway", ["read", "execute", "write"])

    async def flow(message):
        await PAYER(message).isolated()
        await af.Agent.registered("flaky")(message).isolated()
        await af.Agent.registered("halfway")(message).isolated()

    for failing, paid in [("flaky", 1), ("halfway", 2), ("halfway", 2)]:
        with pytest.raises(RunFailedError) as caught:
            await af.Runner(flow, client=client)("Pay")
        assert (caught.value.run["agentId"], payments()) == (failing, paid)


async def test_a_flow_whose_runs_are_gone_is_stopped(admin, payments):
    class Emptied(PlatformClient):
        async def get_run(self, run_id):
            return await super().get_run("gone")

    flow = crashing_once(PAYER)
    async with PlatformClient(admin.url, admin.token) as client:
        with pytest.raises(OSError, match="disk"):
            await af.Runner(flow, client=client)("Pay")

    async with Emptied(admin.url, admin.token) as client:
        with pytest.raises(PlatformError) as caught:
            await af.Runner(flow, client=client)("Pay")

    assert (caught.value.code, payments()) == ("flow_not_resumable", 1)


async def test_an_agent_keeps_its_instructions_when_another_program_takes_its_name(
    client, agent, model
):
    runner = af.Runner(agent(instructions="Mine."), client=client)
    await runner("Go")

    await client.import_agents(texts=llm("helper", model, instruction="Theirs."))
    await runner("Go")

    assert instructed(model) == "Mine."
