import json

import pytest

import agentic_sdk.flows as af
from tests.support.model_server import calls
from tests.test_docs import examples


def agent(name, model, **options):
    return af.Agent(name=name, instructions=f"You are {name}.", model=model.spec, **options)


async def test_the_manuals_agents_hand_off_and_back(client, model):
    model.turns = [calls("transfer_to_billing"), "Which?", calls("transfer_to_triage"), "Bye"]
    script = examples("docs/how-to/handoffs.md", "python")[0].partition("runner =")[0]
    exec(script.replace('"openai/gpt-4.1-mini"', str(model.spec)), defined := {})
    events = []
    runner = af.Runner(
        lambda text: defined["triage"](text).stream(), "talk", events.append, client=client
    )

    assert [await runner("I paid twice"), await runner("Thanks")] == ["Which?", "Bye"]

    instructions = [model.said(number)[0][1] for number in range(4)]
    assert instructions == ["Route it.", "Settle it.", "Settle it.", "Route it."]
    assert list(dict.fromkeys((event.type, event.agent) for event in events)) == [
        (type, name) for name in ("billing", "triage") for type in ("text.delta", "agent.result")
    ]


async def test_the_agent_that_takes_over_has_its_functions_and_its_type(client, model):
    def total() -> int:
        return 42

    model.turns = [calls("transfer_to_billing"), calls("total"), '{"value": 42}']
    billing = agent("billing", model, tools=[total], output_type=int)

    assert await af.Runner(agent("triage", model, handoffs=[billing]), client=client)("Go") == 42
    assert model.said()[-1] == ("tool", "42")


async def test_a_target_that_another_program_replaced_is_imported_again(client, model):
    model.turns = [calls("transfer_to_billing"), "One"] * 2
    runner = af.Runner(agent("triage", model, handoffs=[agent("billing", model)]), client=client)
    await runner("Go")
    other = {"id": "billing", "kind": "llm", "model": model.spec, "instruction": "Other."}
    await client.import_agents(texts={"other": json.dumps(other)})

    await runner("Go")

    assert model.said()[0] == ("system", "You are billing.")


def test_handoffs_that_cannot_work_are_refused(model):
    def tool(result):
        def lookup() -> int:
            return result

        return lookup

    with pytest.raises(TypeError, match="a list of agents"):
        agent("a", model, handoffs="billing")
    with pytest.raises(ValueError, match="tools are named 'lookup'"):
        agent("a", model, tools=[tool(1)], handoffs=[agent("b", model, tools=[tool(2)])])
