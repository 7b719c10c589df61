"""Each provider is spoken to in its own dialect, and gets its reasoning back in a later segment."""

import json
from uuid import uuid4

import pytest

from tests.support.manifests import llm, load, mcp
from tests.support.model_streams import SIGNATURE, Turn

PROJECT = "/v1/projects/shop/locations/europe-west4"
CARD = "4111 1111 1111 1111"


def scripted(models, provider, name, path, *turns):
    model = models.add(*turns, provider=provider, name=f"{name}-{uuid4().hex[:8]}")
    model.spec["baseUrl"] += path
    return model


@pytest.mark.parametrize(
    ("provider", "name", "path", "ending", "comes_back"),
    [
        ("openai", "gpt-6.1-terra", "/v1", "/v1/responses", SIGNATURE),
        ("azure", "gpt-6.1-terra", "", "/openai/v1/responses", SIGNATURE),
        ("azure", "claude-sonnet-5", "", "/anthropic/v1/messages", SIGNATURE),
        ("bedrock", "us.openai.gpt-6-sol", "", "/openai/v1/responses", SIGNATURE),
        ("bedrock", "us.anthropic.claude-sonnet-5", "", "-response-stream", SIGNATURE),
        ("bedrock", "anthropic.claude-sonnet-5", "/anthropic", "/anthropic/v1/messages", SIGNATURE),
        ("vertex", "claude-sonnet-5", PROJECT, ":streamRawPredict", SIGNATURE),
        ("vertex", "gemini-3-pro", PROJECT, ":streamGenerateContent", SIGNATURE),
        ("gemini", "gemini-3-pro", "/v1beta/openai", "/chat/completions", SIGNATURE),
        ("openrouter", "anthropic/claude-sonnet-5", "/api/v1", "/chat/completions", SIGNATURE),
        ("deepseek", "deepseek-v4-pro", "", "/chat/completions", '"reasoning_content": "Pay it."'),
        ("ollama", "qwen3", "/v1", "/v1/chat/completions", '"reasoning": "Pay it."'),
        ("groq", "qwen/qwen3", "/openai/v1", "/openai/v1/chat/completions", "Pay it."),
        ("mistral", "magistral-medium", "/v1", "/v1/chat/completions", '"type": "thinking"'),
    ],
)
def test_a_model_reasons_calls_a_tool_and_answers(
    admin, user, models, tools, mark, provider, name, path, ending, comes_back
):
    paying = Turn("", [("call_1", "pay", {"amount": 7, "to": mark})], thought="Pay it.")
    model = scripted(models, provider, name, path, paying, "It is paid.")
    admin.post("/api/credentials", {"key": f"{provider.upper()}_API_KEY", "value": "the-key"})
    admin.post("/api/prices", {"model": model.spec["name"], "inputUsd": 1000, "outputUsd": 2000})
    load(admin, llm(model, tools=[mcp("pay")]) | {"model": model.spec | {"maxTokens": 2000}})

    run = user.run()

    assert (run["error"], run["output"]) == (None, "It is paid.")
    assert (run["usage"]["totalTokens"], run["usage"]["costUsd"]) == (30, 0.04)
    assert len(tools.calls("pay", to=mark)) == 1
    assert [p.startswith(path) and p.endswith(ending) for p in model.paths] == [True, True]
    assert comes_back in json.dumps(model.requests[1])
    assert "the-key" in str(model.headers[0].values())


@pytest.mark.parametrize(
    ("provider", "name"), [("openai", "gpt-6.1-terra"), ("anthropic", "claude-sonnet-5")]
)
@pytest.mark.parametrize("thought", [f"Use {CARD} here.", f"Plan.\n\nUse {CARD} here."])
def test_redacted_reasoning_loses_its_signature_and_the_run_goes_on(
    admin, user, models, provider, name, thought
):
    guard = {"name": "cards", "detector": "personal-data", "action": "redact", "stages": ["output"]}
    admin.post("/api/guardrails", guard)
    thinking = Turn("", [("call_1", "echo", {"text": "x"})], thought=thought)
    model = scripted(models, provider, name, "", thinking, "Done")
    load(admin, llm(model, tools=[mcp("echo")]))

    run = user.run()

    assert run["output"] == "Done"
    kept = json.dumps([model.requests[1], user.messages(run, "reasoning"), user.events(run)])
    assert "Use " in kept
    assert CARD not in kept
    assert SIGNATURE not in kept


def test_another_model_gets_no_reasoning_or_signature(admin, user, models):
    first = scripted(models, "openai", "gpt-6.1-terra", "", Turn("One", thought="Private."))
    second = scripted(models, "openai", "gpt-6-sol", "", "Two")
    for model in (first, second):
        load(admin, llm(model))
        user.run(sessionId="chat")

    sent = json.dumps(second.requests[0])
    assert ["One" in sent, "Private." in sent, SIGNATURE in sent] == [True, False, False]
    assert second.requests[0]["store"] is False


@pytest.mark.parametrize(
    ("provider", "path"), [("azure", ""), ("bedrock", ""), ("vertex", PROJECT)]
)
def test_a_developers_address_gets_no_cloud_key(admin, models, provider, path):
    developer = admin.user("developer", "developer")
    admin.post("/api/credentials", {"key": f"{provider.upper()}_API_KEY", "value": "the-key"})
    model = scripted(models, provider, "claude-sonnet-5", path, "Hi")
    load(developer, llm(model))

    assert developer.run()["output"] == "Hi"
    assert "the-key" not in str(model.headers[0].values())
