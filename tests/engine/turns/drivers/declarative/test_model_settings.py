"""Model settings in a manifest and in a run's request."""

from starlette.responses import Response

from tests.support.manifests import llm, load, mcp
from tests.support.model_server import calls


def test_a_forced_tool_is_called_once_a_run_whichever_model_answers(
    admin, user, models, tools, mark
):
    def obey(body):
        return calls("pay", {"amount": 7, "to": mark}) if body["tool_choice"] != "auto" else "Paid."

    first, second = models.add(Response(status_code=400)), models.add(obey)
    forcing = first.spec | {"toolChoice": "required", "parallelToolCalls": False}
    load(admin, llm(first, tools=[mcp("pay")], fallbacks=[second.spec]) | {"model": forcing})

    assert [user.run(sessionId="chat")["output"] for _ in range(2)] == ["Paid.", "Paid."]
    assert [sent["tool_choice"] for sent in second.requests] == ["required", "auto"] * 2
    assert {sent["parallel_tool_calls"] for sent in second.requests} == {False}
    assert len(tools.calls("pay", to=mark)) == 2


def test_forcing_a_tool_that_is_not_offered_fails_before_any_request(admin, user, models):
    model = models.add("Hi")
    load(admin, llm(model, tools=[mcp("pay")]) | {"model": model.spec | {"toolChoice": "pya"}})

    error = user.run()["error"]

    assert (error["code"], model.requests) == ("unsupported_setting", [])
    assert "'pya', but the agent is offered pay" in error["message"]


def test_a_fallbacks_setting_is_refused_at_import_with_its_line(admin):
    manifest = """id: agent
kind: llm
instruction: Help.
model: {provider: openai, name: gpt-4.1, temperature: 0.2}
fallbacks:
  - provider: openai
    name: gpt-5
    temperature: 0.2
"""

    refusal = load(admin, manifest, expect=422)["detail"]

    assert refusal.startswith("a.yaml:8: The model openai/gpt-5 cannot be given `temperature`.")


def test_only_who_manages_an_agent_changes_its_settings_for_a_run(admin, user, models):
    model = models.add("Hi")
    load(admin, llm(model) | {"model": model.spec | {"temperature": 0.2, "seed": 7}})

    def refusal(caller, status, **settings):
        body = {"agentId": "agent", "input": "Hi", "modelSettings": settings}
        return caller.post("/api/runs", body, expect=status)["detail"]

    admin.run(modelSettings={"temperature": 0.9})
    admin.run()

    assert [(sent["temperature"], sent["seed"]) for sent in model.requests] == [(0.9, 7), (0.2, 7)]
    assert "change the model settings" in refusal(user, 403, temperature=0.9)
    assert "`reasoning`" in refusal(admin, 422, reasoning={"effort": "high"})
    assert "`tools`" in refusal(admin, 422, providerOptions={"openai": {"tools": []}})
    assert "no model of google" in refusal(admin, 422, providerOptions={"google": {}})
    assert "baseUrl" in refusal(admin, 422, baseUrl=model.spec["baseUrl"])
