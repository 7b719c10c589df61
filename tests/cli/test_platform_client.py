from contextlib import aclosing

import pytest

from agentic_sdk import ConflictError, NotFoundError, UnreachableError
from agentic_sdk.results import Session, Span
from tests.support.agents import Gate, say
from tests.support.relay import relay, through


async def test_a_broken_stream_gives_each_event_once(admin, add_agent):
    add_agent(say("Half", gate := Gate(), " and half"))
    async with relay(admin.url) as (server, cut), through(server, admin) as client:
        run, seen = await client.start_run("agent", "Go"), []
        async for event in client.stream_run(run["id"]):
            seen.append(event)
            if event.get("delta") == "Half":
                cut()
                gate.open()
    assert [event | {"#": n} for n, event in enumerate(seen, 1)] == admin.events(run)


async def test_a_stream_gives_up_on_a_server_that_stays_away(admin, add_agent):
    add_agent([gate := Gate(), say("Hi")])
    async with relay(admin.url) as (server, cut), through(server, admin) as client:
        run = await client.start_run("agent", "Go")
        async with aclosing(client.stream_run(run["id"], patience=0)) as events:
            await anext(events)
            cut()
            with pytest.raises(UnreachableError):
                await anext(events)
    gate.open()


async def test_a_run_is_started_once_and_waited_for(client, add_agent):
    add_agent(say("Hi"))
    run = await client.start_run("agent", "Go \ud83d", idempotency_key="k")
    assert (await client.wait_for_run(run["id"]))["output"] == "Hi"
    assert [m["content"] for m in await client.list_messages(run["sessionId"])] == ["Go �", "Hi"]
    assert [session["id"] for session in await client.list_sessions()] == [run["sessionId"]]
    with pytest.raises(ConflictError) as caught:
        await client.start_run("agent", "Other", idempotency_key="k")
    assert caught.value.code == "idempotency_conflict"

    for id in ("", "..", f"{run['id']}?", f"{run['id']}#", f"{run['id']}/events", "../me"):
        with pytest.raises(NotFoundError):
            await client.get_run(id)


async def test_a_session_and_a_trace_are_read_back(client, add_agent):
    add_agent(say("Hi"))
    first = await client.wait_for_run((await client.start_run("agent", "One"))["id"])
    second = await client.start_run("agent", "Two", session_id=first["sessionId"])
    await client.wait_for_run(second["id"])

    (session,) = await client.list_sessions()
    assert (session["agentId"], session["runs"]) == ("agent", 2)
    said = await client.list_messages(session["id"])
    assert [m["content"] for m in said if m["role"] == "user"] == ["One", "Two"]
    trace = await client.get_trace(first["id"])
    run, segment = trace["spans"]
    assert (trace["traceId"], run["runId"]) == (first["traceId"], first["id"])
    assert (segment["kind"], segment["parentSpanId"]) == ("segment", run["spanId"])
    assert (session.keys(), run.keys()) == (Session.__required_keys__, Span.__required_keys__)

    for read in (client.get_trace, client.list_messages):
        with pytest.raises(NotFoundError):
            await read("unknown")


async def test_a_list_goes_on_past_its_first_page(client):
    names = [f"p{n}" for n in range(5)]
    await client.apply({"agents": [{"name": name} for name in names]})
    assert [a["name"] async for a in client.paginate("/api/agents", page_size=2)] == names
    assert [a["name"] async for a in client.paginate("/api/agents", page_size=2, limit=3)] == names[
        :3
    ]
