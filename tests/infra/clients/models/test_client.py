import subprocess
import sys

import pytest
from starlette.responses import JSONResponse, Response

from orchestrator.infra.clients.http import model_http_client
from orchestrator.infra.clients.models import ModelFault, Models, ModelSpec
from tests.support.model_server import model_server

pytestmark = pytest.mark.anyio
PROVIDERS = ["openai", "anthropic"]


@pytest.fixture
def provider():
    with model_server() as server:
        yield server


@pytest.fixture
async def models():
    async with model_http_client() as http:
        yield Models(http)


@pytest.mark.parametrize("kind", PROVIDERS)
async def test_a_completion_comes_with_its_usage(models, provider, kind):
    spec = ModelSpec(**provider.spec("small", kind))

    answer = await models.complete(spec, "the-key", "Hi", instructions="Be brief")

    ((headers, body),) = provider.requests
    assert "the-key" in str(headers)
    assert "Be brief" in str(body)
    assert answer.text == "Hello"
    assert answer.usage.dump() == {
        "provider": kind,
        "model": "small",
        "inputTokens": 10,
        "cachedInputTokens": 4,
        "cacheWriteInputTokens": 0,
        "outputTokens": 5,
        "totalTokens": 15,
    }


async def test_each_text_gets_its_vector(models, provider):
    spec = ModelSpec(**provider.spec())

    answer = await models.embed(spec, None, ["a", "abc"])

    assert (answer.vectors, answer.usage.input_tokens) == ([[1, 1], [3, 1]], 2)
    provider.embed = lambda text: [1.0] * len(text)
    with pytest.raises(ModelFault, match="one vector"):
        await models.embed(spec, None, ["a", "abc"])


@pytest.mark.parametrize("kind", PROVIDERS)
async def test_no_key_comes_from_the_servers_environment(models, provider, kind, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "the-operators")

    await models.complete(ModelSpec(**provider.spec(provider=kind)), None, "Hi")

    assert "the-operators" not in str(provider.requests)


@pytest.mark.parametrize("kind", PROVIDERS)
@pytest.mark.parametrize(
    ("reply", "cause", "may_pass"),
    [
        (JSONResponse({"error": {"message": "the-key"}}, 401), "Check the credential", False),
        (JSONResponse({"error": {"message": "the-key"}}, 429), "HTTP 429", True),
        (Response("<html>the-key</html>"), "no usable answer", False),
        (Response(b"", headers={"Content-Encoding": "gzip"}), "compressed", False),
    ],
)
async def test_a_fault_is_named_and_not_quoted(models, provider, kind, reply, cause, may_pass):
    provider.reply = reply

    with pytest.raises(ModelFault, match=cause) as raised:
        await models.complete(ModelSpec(**provider.spec(provider=kind)), "the-key", "Hi")

    assert "the-key" not in raised.value.message
    assert (raised.value.may_pass, len(provider.requests)) == (may_pass, 1)


async def test_an_answer_has_a_largest_size(models, provider):
    provider.reply = Response(b" " * (65 * 2**20))

    with pytest.raises(ModelFault, match="more than 64 MiB"):
        await models.embed(ModelSpec(**provider.spec()), None, ["a"])


def test_only_the_called_providers_library_is_loaded(provider):
    script = f"""
import asyncio, gc, sys
gc.disable()  # collecting is a third of what these imports cost
from orchestrator.infra.clients.http import model_http_client
from orchestrator.infra.clients.models import Models, ModelSpec
spec = ModelSpec(**{provider.spec("small", "anthropic")!r})
asyncio.run(Models(model_http_client()).complete(spec, "the-key", "Hi"))
print(*{{"anthropic", "openai", "google.genai"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "anthropic\n"
