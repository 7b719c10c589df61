import asyncio
import subprocess
import sys
from typing import Literal

import pytest
from pydantic import BaseModel, field_validator

import agentic_sdk.flows as af
from agentic_sdk import PlatformClient, RunFailedError
from tests.support.agents import Gate, say
from tests.support.conversations import heard, instructed, last_words, llm
from tests.support.model_server import calls
from tests.support.processes import environment
from tests.test_docs import examples


@pytest.fixture
def run(client):
    """Runs a flow in the session `talk`."""
    return lambda flow, message="Go", **options: af.Runner(flow, "talk", client=client, **options)(
        message
    )


async def transcript(client):
    return [message["content"] for message in await client.list_messages("talk")]


def test_the_manuals_flow_runs_on_a_server_of_its_own(model, tmp_path):
    def answer(body):
        is_planner = "List what to ask." in body["messages"][0]["content"]
        return '{"questions": ["a", "b"]}' if is_planner else f"re {last_words(body)}"

    model.turns = [answer]
    script = examples("docs/how-to/flows.md", "python")[0].replace(
        '"openai/gpt-4.1-mini"', str(model.spec)
    )
    script += 'runner.run("And at night?").sync()'

    ended = subprocess.run(
        [sys.executable, "-c", script],
        env=environment(TMPDIR=tmp_path),
        capture_output=True,
        text=True,
    )

    first, second = (
        f"re {question}\n\nNotes: ['re a', 're b']"
        for question in ("Why is the sky blue?", "And at night?")
    )
    assert (ended.stdout, ended.stderr) == (f"{first}\n{second}\n", "")
    assert first in heard(model)
    assert list(tmp_path.iterdir()) == []


async def test_each_context_mode_sees_and_leaves_what_it_should(client, run, agent, model):
    one, other = agent("one"), agent("other")

    async def flow(_):
        await one("a")
        await other("b").snapshot()
        assert heard(model) == ["a", "re a", "b"]
        await other("c").isolated().snapshot()
        assert heard(model) == ["c"]
        return await other("d").silent()

    assert await run(flow) == "re d"
    assert await transcript(client) == ["a", "re a", "d", "re d"]


async def test_plain_calls_that_are_gathered_take_turns(client, run, agent):
    helper = agent()

    await run(lambda _: asyncio.gather(helper("a"), helper("a")))

    assert await transcript(client) == ["a", "re a", "a", "re a"]
    assert [each["version"] for each in await client.list_agents()] == [1]


async def test_phases_nest_and_keep_only_what_persists(client, run, agent, model):
    helper = agent()

    async def flow(_):
        async with af.phase("Outer", persist=True):
            await helper("a")
            async with af.phase("Frozen", share_context=False, persist=True):
                await helper("b")
                await helper("c")
                assert heard(model) == ["a", "re a", "c"]
            await helper("aside").snapshot()
            assert heard(model) == ["a", "re a", "re c", "aside"]
        async with af.phase("Failing", persist=True):
            await helper("d")
            raise LookupError

    with pytest.raises(LookupError):
        await run(flow)
    assert await transcript(client) == ["re c"]


async def test_a_reply_is_kept_after_a_call_that_is_under_way(client, run, agent, add_agent):
    add_agent([gate := Gate(), say("Slow")])

    async def flow(_):
        slow = asyncio.ensure_future(af.Agent.registered("agent")("a"))
        await gate.reached()
        async with af.phase("Beside", persist=True):
            await agent()("b")
            gate.open()
        await slow

    await run(flow)
    assert await transcript(client) == ["a", "Slow", "re b"]


async def test_the_handler_hears_of_phases_and_of_calls_that_are_not_silent(run, agent):
    helper, events = agent(), []

    async def flow(_):
        async with af.phase("Work"):
            await helper("a").stream().silent()
            await helper("b")
            await helper("c").stream()

    async def handle(event):
        events.append(event)

    await run(flow, handler=handle)

    started, plain, *pieces, streamed, ended = events
    assert (started.type, started.label, ended.type) == ("phase.started", "Work", "phase.ended")
    assert (plain.content, streamed.content, streamed.agent) == ("re b", "re c", "helper")
    assert "".join(piece.delta for piece in pieces) == "re c"
    assert {piece.run_id for piece in pieces} == {streamed.run_id}


class Verdict(BaseModel):
    score: int

    @field_validator("score")
    @classmethod
    def _is_even(cls, score):
        assert score % 2 == 0, "must be even"
        return score


@pytest.mark.parametrize(
    ("output_type", "reply", "expected"),
    [
        (Verdict, '{"score": 2}', Verdict(score=2)),
        (list[Verdict], '{"value": [{"score": 4}]}', [Verdict(score=4)]),
        (Literal["yes", "no"], '{"value": "no"}', "no"),
    ],
)
async def test_output_is_typed(run, agent, model, output_type, reply, expected):
    model.turns = [reply]

    assert await run(agent(output_type=output_type)) == expected


@pytest.mark.parametrize("reply", ["No JSON", '{"score": 3}'])
async def test_output_that_does_not_fit_is_raised(run, agent, model, reply):
    model.turns = [reply]

    with pytest.raises(RunFailedError) as caught:
        await run(agent(output_type=Verdict))
    assert caught.value.code == "invalid_output"


async def test_a_tool_is_served_until_the_turns_run_out(run, agent, model):
    counted = []

    def count(by: int):
        counted.append(by)

    counter = agent(tools=[count])
    model.turns = [calls("count", {"by": 1})]

    with pytest.raises(RunFailedError, match=r"maxSteps \(2\).*`max_turns`"):
        await run(lambda text: counter(text).max_turns(2))
    assert (len(model.requests), counted[0]) == (2, 1)


@pytest.mark.parametrize("model", ["gpt-5"], indirect=True)
async def test_instructions_and_settings_reach_the_model_as_written(client, run, agent, model):
    words = "Keep {{secrets.X}}, {{{a}}}, \\{{b}}, {{#if c}}, 😀 and\t\x85 as they are."
    settings = af.reasoning("high", max_tokens=77)
    writer = agent("Writer 2", words, model_settings=settings)

    await run(writer)

    sent = model.requests[0]
    assert (sent["messages"][0]["content"], writer.id) == (words, "Writer-2")
    assert (sent["reasoning_effort"], sent["max_completion_tokens"]) == ("high", 77)
    assert agent("案内").id != agent("調査").id


async def test_a_name_gets_a_new_version_but_not_two_at_once(run, agent, model):
    for instructions in ("First.", "Second.", "First."):
        await run(agent(instructions=instructions))
        assert instructed(model) == instructions

    async def both(text):
        calls = (agent(instructions=each)(text) for each in ("First.", "Second."))
        return await asyncio.gather(*calls, return_exceptions=True)

    answered, refused = await run(both)
    assert answered == "re Go"
    assert "Two different agents named 'helper'" in str(refused)


async def test_a_registered_agent_may_wait_for_an_approval(client, run, model):
    steps = "[{agent: {id: gate, kind: approval}}, {ref: judge}]"
    gated = f"id: gated\nkind: sequential\nsteps: {steps}"
    await client.import_agents(
        texts=[gated, llm("judge", model, outputSchema={"score": "integer"})]
    )
    model.turns = ['{"score": 6}']
    judge = af.Agent.registered("gated", output_type=Verdict)

    assert await run(judge, on_surface=lambda _: True) == Verdict(score=6)
    with pytest.raises(RunFailedError) as caught:
        await run(judge, on_surface=lambda _: False)
    assert caught.value.code == "rejected"


def test_a_client_serves_one_synchronous_call_after_another(admin, agent, model):
    runner = af.Runner(agent(), client=PlatformClient(admin.url, admin.token))

    assert [runner.run_sync("a"), runner.run("b").sync()] == ["re a", "re b"]
    assert heard(model) == ["b"]


async def test_the_environment_names_the_platform(admin, agent, monkeypatch, capsys):
    monkeypatch.setenv("AGENTIC_PLATFORM_URL", admin.url)
    monkeypatch.setenv("AGENTIC_TOKEN", admin.token)
    helper = agent()
    runner = af.Runner(helper)

    said = [await helper("a").stream(), await runner.run("b"), runner.run_sync("c")]

    assert said == ["re a", "re b", "re c"]
    assert (len(admin.items("/api/runs")), capsys.readouterr().out) == (3, "re a\n")


def test_mistakes_are_refused_before_anything_runs(agent):
    with pytest.raises(ValueError, match="names none of the providers"):
        af.Agent(name="a", instructions="", model="opnai/gpt")
    with pytest.raises(ValueError, match="needs a letter or a digit"):
        agent("?")
    with pytest.raises(ValueError, match="at least 1"):
        agent()("Go").max_turns(0)
    with pytest.raises(TypeError, match="`session` is an id"):
        af.Runner(agent(), session=object())
