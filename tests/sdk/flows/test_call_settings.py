import asyncio
import json

import pytest

import agentic_sdk.flows as af
from agentic_sdk import PlatformError
from tests.support.model_server import calls
from tests.test_docs import examples

NAME = "gpt-5.6-terra"


@pytest.fixture
def ordering(model):
    model.turns = [calls("find_order", {"number": 17}), "It is on its way."]
    return model


def assert_one_forced_call(model):
    first, second = model.requests
    assert (first["tool_choice"], second["tool_choice"]) == ("required", "auto")  # It has one tool.
    assert first["reasoning"]["effort"] == second["reasoning"]["effort"] == "high"
    assert first["tools"][0]["description"] == "Returns an order's status."
    assert list(first["tools"][0]["parameters"]["properties"]) == ["number"]
    assert "shipped" not in json.dumps(first)
    assert "shipped" in json.dumps(second)


@pytest.mark.parametrize("model", [NAME], indirect=True)
async def test_the_manuals_call_has_settings_and_a_context_of_its_own(client, ordering):
    code, names = examples("docs/how-to/model-settings.md", "python")[0], {}
    exec(code.replace(f'"openai/{NAME}"', str(ordering.spec)), names)

    assert await af.Runner(names["flow"], client=client)("Order 17?") == "It is on its way."
    assert_one_forced_call(ordering)


@pytest.mark.parametrize("model", [NAME], indirect=True)
async def test_the_manuals_manifest_runs_and_is_refused_as_shown(client, ordering):
    def with_line(line):
        text = examples("docs/how-to/model-settings.md", "yaml")[0]
        return {"analyst.yaml": text.replace(f"{NAME}\n", f"{NAME}\n  {line}\n")}

    def find_order(number: int) -> str:
        """Returns an order's status."""
        return "shipped"

    await client.import_agents(texts=with_line(f"baseUrl: {ordering.spec['baseUrl']}"))
    await client.run("analyst", "Order 17?", client_tools={"find_order": find_order})
    with pytest.raises(PlatformError) as refused:
        await client.import_agents(texts=with_line("temperature: 0.2"))

    assert_one_forced_call(ordering)
    assert ordering.requests[0]["text"]["verbosity"] == "low"
    assert refused.value.detail == examples("docs/how-to/model-settings.md", "text")[0].strip()


async def test_calls_side_by_side_keep_their_own_settings_and_context(client, agent, model):
    async def whose(run: "af.RunContext[str]") -> str:
        return run.context

    def answer(body):
        last = body["messages"][-1]
        is_result = last["role"] == "tool"
        return f"{last['content']} {body['seed']}" if is_result else calls("whose")

    model.turns = [answer]
    helper = agent(tools=[whose], model_settings=af.ModelSettings(seed=1))
    other = af.RunConfig(model_settings=af.ModelSettings(seed=2))

    async def flow(text):
        call = helper(text).isolated()
        return await asyncio.gather(
            call.context("a"), call.run_kwarg(context="b", run_config=other)
        )

    assert await af.Runner(flow, client=client)("Go") == ["a 1", "b 2"]


async def test_what_a_call_cannot_honour_is_refused_by_name(client, agent, model):
    def late(number: int, run: af.RunContext | None = None) -> None: ...

    detailed = af.RunConfig(model_settings=af.reasoning("high", "detailed"))
    claude = {**model.spec, "provider": "anthropic", "name": "claude-sonnet-5"}
    thinker = af.Agent(name="thinker", instructions="Think.", model=claude)

    with pytest.raises(PlatformError, match=r"`reasoning\.summary`"):
        await af.Runner(lambda text: thinker(text).run_config(detailed), client=client)("Go")
    with pytest.raises(TypeError, match="would fill in `run`"):
        await af.Runner(agent(tools=[late]), client=client)("Go")
    with pytest.raises(TypeError, match="`previous_response_id`"):
        agent()("Go").run_kwarg(previous_response_id="resp_1")
    with pytest.raises(TypeError, match=r"not builtins\.dict"):
        agent(model_settings={"temperature": 0})
