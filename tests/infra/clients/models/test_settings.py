"""What each setting becomes in a request, and which ones are refused."""

import pytest
from pydantic import ValidationError

from orchestrator.domain.segments import OfferedTool
from orchestrator.infra.clients.models import ModelFault, TunedModel, find_unsent_setting
from tests.infra.clients.models.test_dialects import PATHS, ask
from tests.support.model_server import calls, model_server
from tests.support.model_streams import Turn

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.filterwarnings("ignore:.*(will be ignored|is deprecated by its provider)"),
]
TOOLS = [OfferedTool(name, "A tool.", {"type": "object"}) for name in ("find", "pay")]
ROUTING = {"only": ["azure"], "zdr": True}
SAFETY = [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "BLOCK_ONLY_HIGH"}]


@pytest.fixture(scope="module")
def server():
    with model_server() as server:
        yield server


def at(body, path):
    for key in path.split("."):
        body = body[key]
    return body


async def sent(server, provider, name, turn, **settings):
    model = server.add(turn, provider=provider, name=name)
    address = {"baseUrl": server.url + PATHS.get(provider, "")}
    assert await find_unsent_setting(TunedModel(**model.spec | address | settings)) is None
    await ask(model, tools=TOOLS, **settings)
    return model.requests[0]


@pytest.mark.parametrize(
    ("provider", "name", "options", "expected"),
    [
        (
            "openai",
            "gpt-6-sol",
            {"reasoningEffort": "high", "textVerbosity": "low", "reasoningSummary": "detailed"},
            {"reasoning.effort": "high", "text.verbosity": "low", "reasoning.summary": "detailed"},
        ),
        (
            "openai",
            "gpt-4.1",
            {"store": False, "serviceTier": "flex", "logitBias": {"50256": -100}, "user": "u"},
            {"store": False, "service_tier": "flex", "logit_bias": {"50256": -100}, "user": "u"},
        ),
        (
            "vllm",
            "own",
            {"reasoningEffort": "low", "minP": 0.1},
            {"reasoning_effort": "low", "min_p": 0.1},
        ),
        ("openrouter", "meta-llama/llama-4", {"provider": ROUTING}, {"provider": ROUTING}),
        (
            "anthropic",
            "claude-sonnet-4-5",
            {"thinking": {"type": "enabled", "budgetTokens": 2000}, "metadata": {"userId": "u"}},
            {"thinking.budget_tokens": 2000, "metadata.user_id": "u"},
        ),
        ("anthropic", "claude-sonnet-5", {"effort": "low"}, {"output_config.effort": "low"}),
        ("google", "gemini-2.5-flash", {"safetySettings": SAFETY}, {"safetySettings": SAFETY}),
        ("groq", "qwen/qwen3-32b", {"reasoningFormat": "hidden"}, {"reasoning_format": "hidden"}),
        ("mistral", "mistral-small", {"safePrompt": True}, {"safe_prompt": True}),
    ],
)
async def test_a_providers_options_are_sent_in_its_words(server, provider, name, options, expected):
    body = await sent(server, provider, name, "Hi", providerOptions={provider: options})

    assert {path: at(body, path) for path in expected} == expected


@pytest.mark.parametrize(
    ("provider", "name", "path", "expected"),
    [
        ("openai", "gpt-4.1", "tool_choice.function.name", "pay"),
        ("openai", "gpt-6-sol", "tool_choice.name", "pay"),
        ("anthropic", "claude-sonnet-4-5", "tool_choice", {"type": "tool", "name": "pay"}),
        ("google", "gemini-3-pro", "toolConfig.functionCallingConfig.mode", "ANY"),
        ("groq", "llama-3.3", "tool_choice.function.name", "pay"),
    ],
)
async def test_a_tool_is_forced_in_the_providers_words(server, provider, name, path, expected):
    assert at(await sent(server, provider, name, calls("pay"), toolChoice="pay"), path) == expected


@pytest.mark.parametrize(
    ("provider", "name", "settings", "named"),
    [
        ("openai", "gpt-5", {"temperature": 0.2}, "`temperature`"),
        ("openai", "gpt-5", {"presencePenalty": 1}, "`presencePenalty`"),
        ("openai", "gpt-5.4", {"topP": 0.5, "reasoning": {}}, "`topP`"),
        ("openai", "gpt-4.1", {"reasoning": {"effort": "high"}}, "`reasoning`"),
        ("openai", "gpt-4.1", {"options": {"reasoningSummary": "concise"}}, "`reasoningSummary`"),
        ("anthropic", "claude-sonnet-5", {"temperature": 0.2}, "`temperature`"),
        ("anthropic", "claude-sonnet-5", {"reasoning": {"effort": "minimal"}}, "nearest is low"),
        ("anthropic", "claude-sonnet-4-5", {"reasoning": {}, "toolChoice": "pay"}, "`toolChoice`"),
        ("google", "gemini-3-pro", {"parallelToolCalls": False}, "`parallelToolCalls`"),
    ],
)
async def test_a_setting_that_would_be_left_out_is_named(provider, name, settings, named):
    _, problem = await find_unsent_setting(TunedModel(provider=provider, name=name, **settings))

    assert named in problem


@pytest.mark.parametrize(
    ("provider", "option", "value"),
    [
        ("openai", "tools", [{"type": "web_search"}]),
        ("openai", "messages", []),
        ("openai", "model", "gpt-5-pro"),
        ("openai", "previousResponseId", "resp_1"),
        ("openai", "store", True),
        ("openai", "serviceTier", "priority"),
        ("openai", "minP", 0.1),
        ("anthropic", "mcpServers", []),
        ("google", "cachedContent", "cachedContents/1"),
        ("openrouter", "plugins", [{"id": "web"}]),
        ("openrouter", "models", ["openai/gpt-5-pro"]),
    ],
)
def test_an_option_that_would_get_around_governance_is_refused(provider, option, value):
    with pytest.raises(ValidationError, match=f"the option `{option}`"):
        TunedModel(provider=provider, name="small", providerOptions={provider: {option: value}})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"providerOptions": {"google": {}}}, "`providerOptions.google` would not be sent"),
        ({"reasoning": {}, "options": {"reasoningEffort": "low"}}, "`reasoningEffort`, not both"),
    ],
)
def test_options_that_would_have_no_effect_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        TunedModel(provider="openai", name="gpt-5", **settings)


@pytest.mark.parametrize(
    ("key", "value", "turn"),
    [
        ("toolChoice", "required", "No need."),
        ("toolChoice", "pay", calls("find")),
        ("toolChoice", "none", calls("pay")),
        ("parallelToolCalls", False, Turn("", [("a", "pay", {}), ("b", "pay", {})])),
    ],
)
async def test_a_reply_that_ignores_a_setting_is_refused_and_charged(server, key, value, turn):
    with pytest.raises(ModelFault, match=f"did not keep to `{key}`") as refused:
        await ask(server.add(turn, provider="ollama"), tools=TOOLS, **{key: value})

    assert refused.value.usage.total_tokens > 0
