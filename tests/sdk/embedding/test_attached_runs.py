"""`run`, `stream` and `attach`: a client that stays with its run, and serves its tools."""

import asyncio
import json
import threading
from contextlib import aclosing
from dataclasses import dataclass
from datetime import date
from functools import partial

import pytest

from agentic_sdk import PlatformClient, RunFailedError
from agentic_sdk.errors import UnreachableError
from tests.support.agents import Gate, call, calls, echo_results, fail, say
from tests.support.relay import relay, through
from tests.support.stack import WAIT


@dataclass
class Stay:
    begins: date
    nights: int


def book(stay: Stay, guests: int = 1) -> Stay:
    """Book a room.

    Args:
        guests: How many sleep there.
    """
    return Stay(stay.begins.replace(year=2031), stay.nights * guests)


def errors_in(admin, run):
    return [json.loads(m["content"])["error"]["message"] for m in admin.messages(run, "tool")]


async def test_a_function_is_described_by_its_hints_and_called_with_them(admin, add_agent):
    stay = {"begins": "2030-05-01", "nights": 2}
    agent = add_agent(call("book", {"stay": stay, "guests": 3}), echo_results)

    async with PlatformClient(admin.url, admin.token, tools=[book]) as client:
        run = await client.run("agent", "Go")

    assert json.loads(run["output"]) == {"begins": "2031-05-01", "nights": 6}
    (offered,) = agent.requests[0]["tools"]
    assert (offered["description"], offered["parameters"]["required"]) == ("Book a room.", ["stay"])
    assert offered["parameters"]["properties"]["guests"]["description"] == "How many sleep there."


async def test_calls_run_side_by_side_even_if_they_block(client, add_agent):
    add_agent(calls(("meet", {}), ("meet", {}), ("greet", {})), echo_results)
    everyone = threading.Barrier(3, timeout=WAIT)

    class Greeter:
        async def __call__(self):
            return await asyncio.to_thread(everyone.wait)

    tools = {"meet": lambda: everyone.wait(), "greet": Greeter()}
    run = await client.run("agent", "Go", client_tools=tools)

    assert sorted(filter(str.isdigit, run["output"])) == ["0", "1", "2"]


def nested(depth):
    return [nested(depth - 1)] if depth else []


async def awaits_what_is_cancelled():
    (task := asyncio.create_task(asyncio.Event().wait())).cancel()
    await task


@pytest.mark.parametrize(
    ("handler", "told"),
    [
        (lambda: next(iter([])), "RuntimeError"),
        (awaits_what_is_cancelled, "CancelledError"),
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: object(), "The tool ran, but its result is not JSON"),
        (lambda: nested(100), "The tool ran, but its result was refused"),
    ],
)
async def test_what_goes_wrong_in_a_tool_is_told_to_the_agent(
    admin, client, add_agent, handler, told
):
    add_agent(call("try"), say("Sorry"))

    run = await client.run("agent", "Go", client_tools={"try": handler})

    assert run["output"] == "Sorry"
    assert told in errors_in(admin, run)[0]


async def test_a_call_runs_once_and_is_answered_though_the_connection_breaks(admin, add_agent):
    add_agent(call("count"), echo_results)
    counted = []

    async def count():
        counted.append(1)
        cut()
        return len(counted)

    async with relay(admin.url) as (server, cut), through(server, admin) as client:
        run = await client.run("agent", "Go", client_tools={"count": count})

    assert (run["output"], counted) == ("1", [1])


async def test_a_reader_that_pauses_holds_up_no_call(client, add_agent):
    add_agent(call("ping"), [gate := Gate(), say("Done")])

    async with aclosing(client.stream("agent", "Go", client_tools={"ping": lambda: 1})) as events:
        assert (await anext(events))["type"] == "RUN_STARTED"
        await gate.reached()
        gate.open()
        assert [event["type"] async for event in events][-1] == "RUN_FINISHED"


async def test_a_failed_run_is_raised(client, add_agent):
    add_agent(fail("Out of ideas"))
    seen = []

    async def read():
        async for event in client.stream("agent", "Go"):
            seen.append(event["type"])

    for attempt in (partial(client.run, "agent", "Go"), read):
        with pytest.raises(RunFailedError, match="Out of ideas") as caught:
            await attempt()
        assert (caught.value.code, caught.value.run["status"]) == ("agent_error", "failed")
    assert seen[-1] == "RUN_ERROR"


async def test_a_run_that_someone_cancels_is_raised_and_its_call_is_stopped(client, add_agent):
    add_agent(call("linger"))

    async def linger():
        await client.cancel_run((await client.list_runs())[0]["id"])
        await asyncio.Event().wait()

    with pytest.raises(RunFailedError) as caught:
        await client.run("agent", "Go", client_tools={"linger": linger})
    assert caught.value.code == "cancelled"


async def test_leaving_a_stream_cancels_its_run(admin, client, add_agent):
    add_agent([Gate(), say("Never")])

    async with aclosing(client.stream("agent", "Go")) as events:
        started = await anext(events)

    assert admin.ended({"id": started["runId"]})["status"] == "cancelled"


async def test_leaving_while_the_run_starts_cancels_it(admin, add_agent):
    add_agent([Gate(), say("Never")])

    class Impatient(PlatformClient):
        async def request(self, method, path, **options):
            answer = await super().request(method, path, **options)
            if path == "/api/runs":  # The run exists, and its id is still on the way.
                task.cancel()
                await asyncio.sleep(0)
            return answer

    async with Impatient(admin.url, admin.token) as client:
        task = asyncio.create_task(client.run("agent", "Go"))
        with pytest.raises(asyncio.CancelledError):
            await task

    assert admin.ended(*admin.items("/api/runs"))["status"] == "cancelled"


async def test_a_run_starts_once_though_the_answer_to_its_start_is_lost(admin, add_agent):
    add_agent(call("ping"), echo_results)
    losses = [UnreachableError("The connection broke.", code="unreachable")]

    class Unlucky(PlatformClient):
        async def request(self, method, path, **options):
            answer = await super().request(method, path, **options)
            if losses:
                raise losses.pop()
            return answer

    async with Unlucky(admin.url, admin.token) as client:
        run = await client.run("agent", "Go", client_tools={"ping": lambda: 1})

    assert [each["id"] for each in admin.items("/api/runs")] == [run["id"]]


@pytest.fixture
def payer(admin, add_agent, mark):
    add_agent(call("pay", {"amount": 5, "to": mark}), echo_results)
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)


@pytest.mark.usefixtures("payer")
@pytest.mark.parametrize(("verdict", "paid"), [(True, 1), (False, 0), ("yes", 0)])
async def test_only_true_approves(client, tools, mark, verdict, paid):
    async def decide(surface):
        if not isinstance(verdict, bool):
            await client.reject(surface["id"])
        return verdict

    await client.run("agent", "Go", on_surface=decide)

    assert len(tools.calls("pay", to=mark)) == paid


@pytest.mark.usefixtures("payer")
async def test_without_a_callback_it_waits_for_whoever_answers(admin, client):
    def approve_elsewhere(event):
        if event["type"] == "ACTIVITY_SNAPSHOT":
            for surface in admin.items("/api/inbox"):
                admin.approve(surface)

    assert (await client.run("agent", "Go", on_event=approve_elsewhere))["output"] == "paid 5"


@pytest.mark.usefixtures("payer")
async def test_a_callback_that_raises_ends_the_run(admin, client):
    with pytest.raises(KeyError, match="amount"):
        await client.run("agent", "Go", on_surface=lambda surface: surface["amount"])

    assert admin.ended(*admin.items("/api/runs"))["status"] == "cancelled"


async def test_attaching_repeats_no_open_call_and_serves_the_later_ones(admin, client, add_agent):
    add_agent(call("note", {"n": 1}), call("note", {"n": 2}, id="call_2"), say("Done"))
    left, noted = admin.run(clientTools=[{"name": "note"}]), []

    run = await client.attach(left["id"], client_tools={"note": lambda n: noted.append(n)})

    assert (run["output"], noted) == ("Done", [2])
    assert "may or may not have run" in admin.messages(run, "tool")[0]["content"]


def by_position(a, /): ...
def opaque(lock: threading.Thread): ...
def undefined(a: "Missing"): ...  # noqa: F821


@pytest.mark.parametrize(
    ("tools", "complaint"),
    [
        ([lambda: 1], "Define it with `def`"),
        (["book"], "Define it with `def`"),
        ([book, partial(book, guests=2)], "Two tools are named 'book'"),
        ([by_position], "called by keyword"),
        ([opaque], "'opaque' has a parameter that JSON cannot describe"),
        ([undefined], "'undefined' has a parameter that JSON cannot describe"),
    ],
)
def test_an_unusable_tool_is_refused_at_once(tools, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        PlatformClient("http://localhost:4000", tools=tools)


async def test_a_misspelt_option_starts_nothing(client):
    with pytest.raises(TypeError, match="no option 'session'"):
        await client.run("agent", "Go", session="s")
