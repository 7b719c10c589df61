"""What each provider is sent, and how its odd answers and its refusals are read."""

import base64
import json

import httpx2
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt
from starlette.responses import JSONResponse, Response

from orchestrator.domain.messages import Message
from orchestrator.domain.segments import OfferedTool
from orchestrator.infra.clients.http import model_http_client
from orchestrator.infra.clients.models import Chat, ModelFault, Models, TunedModel
from orchestrator.infra.clients.models.tool_schemas import with_object_root
from tests.support.model_server import model_server
from tests.support.model_streams import Turn
from tests.support.tool_server import PNG

pytestmark = pytest.mark.anyio
PROJECT = "/v1/projects/shop/locations/global"
PATHS = {"groq": "/openai/v1", "mistral": "/v1", "vertex": PROJECT}
HELLO = Message(id="1", role="user", content="Hello")
HEIC = base64.b64encode(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic").decode()
EITHER = {
    "oneOf": [{"$ref": "#/$defs/ById"}, {"properties": {"name": {"type": "string"}}}],
    "$defs": {"ById": {"properties": {"id": {"type": "integer"}}, "required": ["id"]}},
}
EVERY_LIBRARY = [
    ("openai", "gpt-6-sol"),
    ("anthropic", "claude-sonnet-5"),
    ("azure", "gpt-4.1"),
    ("bedrock", "us.anthropic.claude-sonnet-5"),
    ("google", "gemini-3-pro"),
    ("groq", "llama-3.3"),
    ("mistral", "mistral-small"),
    ("vertex", "claude-sonnet-5"),
    ("vertex", "gemini-3-pro"),
]


@pytest.fixture(scope="module")
def server():
    with model_server() as server:
        yield server


async def ask(model, messages=(HELLO,), *, key="the-key", tools=(), schema=None, **settings):
    address = model.spec["baseUrl"] + PATHS.get(model.spec["provider"], "")
    spec = TunedModel(**model.spec | {"baseUrl": address} | settings)
    async with model_http_client() as http:
        reply = await Models(http).chat(
            spec, key, Chat("Help.", messages, tools, schema), [].append
        )
    return reply.messages[-1].text


def photo(data, label):
    source = {"type": "data", "value": data, "mimeType": label}
    return Message(id="2", role="user", content=[{"type": "image", "source": source}])


@pytest.mark.parametrize(
    ("provider", "name", "url"),
    [
        ("openai", "gpt-6.1-terra", "https://api.openai.com/v1/responses"),
        ("openai", "gpt-4.1-mini", "https://api.openai.com/v1/chat/completions"),
        ("groq", "llama-3.3", "https://api.groq.com/openai/v1/chat/completions"),
        ("mistral", "mistral-small", "https://api.mistral.ai/v1/chat/completions"),
    ],
)
async def test_without_a_base_url_one_request_goes_to_the_provider(provider, name, url):
    asked = []

    def answer(request):
        asked.append(str(request.url).partition("#")[0])
        return httpx2.Response(404, stream=httpx2.ByteStream(b"{}"))

    spec, chat = TunedModel(provider=provider, name=name), Chat("Help.", [HELLO])
    async with httpx2.AsyncClient(transport=httpx2.MockTransport(answer), timeout=None) as http:
        with pytest.raises(ModelFault, match="Check its name"):
            await Models(http).chat(spec, "the-key", chat, [].append)

    assert asked == [url]


@pytest.mark.parametrize("status", [404, 405])
async def test_a_server_without_responses_is_asked_through_chat(server, status):
    model = server.add(Response(status_code=status), "Hi", name="gpt-6-sol")

    assert await ask(model) == "Hi"
    assert model.paths == ["/responses", "/chat/completions"]


async def test_a_missing_api_is_remembered_until_the_other_refuses(server):
    model = server.add(Response(status_code=404), "One", "Two", "Three", name="gpt-6-sol")
    spec, find = TunedModel(**model.spec), OfferedTool("find", "Finds.", EITHER)

    async with model_http_client() as http:
        models = Models(http)
        for tools in ((), (), [find]):
            await models.chat(spec, "the-key", Chat("Help.", [HELLO], tools), [].append)

    assert model.paths[:3] == ["/responses", "/chat/completions", "/chat/completions"]
    assert model.paths[-1] == "/responses"


async def test_a_setting_that_responses_lacks_is_sent_or_named(server):
    model = server.add("Hi", name="gpt-6-sol")

    await ask(model, seed=7)
    assert model.requests[0]["seed"] == 7
    with pytest.raises(ModelFault, match="remove `seed`"):
        await ask(model, seed=7, tools=[OfferedTool("find", "Finds.", EITHER)])


@pytest.mark.parametrize(
    ("turn", "cause"),
    [(Turn("Half", breaks_off=True), "broke off|reached"), (Turn("Half", hits_limit=True), "cut")],
)
@pytest.mark.parametrize(("provider", "name"), [("openai", "gpt-6-sol"), ("deepseek", "small")])
async def test_half_an_answer_is_refused(server, provider, name, turn, cause):
    with pytest.raises(ModelFault, match=cause):
        await ask(server.add(turn, provider=provider, name=name))


@pytest.mark.parametrize("provider", ["deepseek", "groq", "mistral", "ollama", "openrouter"])
async def test_a_limit_and_a_schema_are_sent_in_the_providers_words(server, provider):
    model = server.add("{}", provider=provider, name="vendor/small")

    await ask(model, maxTokens=64, schema={"type": "object", "properties": {}})

    sent = model.requests[0]
    limit = sent.get("max_tokens", sent.get("max_completion_tokens") if provider == "groq" else 0)
    assert limit == 64


@pytest.mark.parametrize(("provider", "name"), EVERY_LIBRARY)
async def test_a_tool_with_branches_at_its_root_is_offered(server, provider, name):
    model = server.add("Hi", provider=provider, name=name)
    tools = [OfferedTool("find", "Finds.", EITHER), OfferedTool("bare", "Bare.", {})]

    assert await ask(model, tools=tools) == "Hi"
    assert "must also fit" in json.dumps(model.requests[0])


@pytest.mark.parametrize(("provider", "name"), [*EVERY_LIBRARY, ("openrouter", "an-alias")])
async def test_a_schema_with_a_dangling_reference_hides_no_other_tool(server, provider, name):
    model = server.add("Hi", provider=provider, name=name)
    odd = {"type": "object", "properties": {"filter": {"$ref": "#/$defs/Gone"}}}

    await ask(model, tools=[OfferedTool("odd", "Odd.", odd), OfferedTool("bare", "Bare.", {})])

    assert all(word in json.dumps(model.requests[0]) for word in ("filter", "Bare."))


async def test_vertex_embeds_through_its_own_api(server):
    vector = {"embeddings": {"values": [0.5, 1], "statistics": {"token_count": 3}}}
    model = server.add(JSONResponse({"predictions": [vector]}), provider="vertex")
    spec = TunedModel(**model.spec | {"baseUrl": server.url + PROJECT})

    async with model_http_client() as http:
        answer = await Models(http).embed(spec, "the-key", ["tea"])

    assert (answer.vectors, answer.usage.input_tokens) == ([[0.5, 1]], 3)


def test_only_what_every_branch_needs_is_required():
    named = {"properties": {"id": {"type": "string"}}, "required": ["name"]}

    plain = with_object_root(EITHER | {"allOf": [named, {"$ref": "#/nowhere"}]})

    assert plain["required"] == ["name"]
    assert plain["properties"] == {
        "id": {"anyOf": [{"type": "string"}, {"type": "integer"}]},
        "name": {"type": "string"},
    }


@pytest.mark.parametrize(
    ("reason", "cause"),
    [("eos", None), ("eos_token", None), ("model_length", "cut off"), ("abort", "broke off")],
)
async def test_an_unknown_finish_reason_is_read_by_its_words(server, reason, cause):
    model = server.add(Turn("Hi", finish_reason=reason))

    if cause:
        with pytest.raises(ModelFault, match=cause):
            await ask(model)
    else:
        assert await ask(model) == "Hi"


@pytest.mark.parametrize("label", ["image/heic", "image/jpeg"])
@pytest.mark.parametrize("provider", ["openai", "anthropic", "ollama", "google"])
async def test_a_model_gets_a_heic_photo_or_is_told_of_it(server, provider, label):
    model = server.add("Hi", provider=provider, name="gemini-3-pro" * (provider == "google"))

    assert await ask(model, [photo(HEIC, label)]) == "Hi"

    sent = json.dumps(model.requests[0])
    assert "image/heic" in sent
    assert ("cannot read" in sent) == (provider != "google")


async def test_a_refused_file_fails_only_its_own_turn(server):
    refusal = JSONResponse({"error": {"message": "Could not process image"}}, 400)
    model = server.add(lambda body: refusal if PNG in str(body) else "Hi", provider="anthropic")

    with pytest.raises(ModelFault, match="HTTP 400"):
        await ask(model, [photo(PNG, "image/png")])
    assert await ask(model, [photo(PNG, "image/png"), HELLO]) == "Hi"
    assert "image left out" in str(model.requests[-1])


def invalid(message):
    return {"type": "invalid_request_error", "message": message}


@pytest.mark.parametrize(
    ("provider", "status", "error", "cause"),
    [
        ("openai", 400, {"code": "context_length_exceeded", "message": "Too long"}, "context"),
        ("openai", 429, {"code": "insufficient_quota", "message": "No quota"}, "credit"),
        ("openai", 400, {"code": "unsupported_value", "message": "the-key"}, "unsupported_value"),
        ("openai", 404, {"code": "model_not_found", "message": "None"}, "Check its name"),
        ("deepseek", 402, {"message": "Insufficient Balance"}, "credit"),
        ("groq", 401, {"code": "invalid_api_key", "message": "Invalid"}, "GROQ_API_KEY"),
        ("mistral", 401, {"message": "Unauthorized"}, "MISTRAL_API_KEY"),
        ("anthropic", 400, invalid("prompt is too long: 250000 tokens > 200000"), "context"),
        (
            "anthropic",
            400,
            invalid("Your credit balance is too low to access the Anthropic API."),
            "credit",
        ),
        (
            "google",
            400,
            {
                "code": 400,
                "status": "INVALID_ARGUMENT",
                "message": "API key not valid. Please pass a valid API key.",
                "details": [
                    {
                        "@type": "type.googleapis.com/google.rpc.ErrorInfo",
                        "reason": "API_KEY_INVALID",
                    }
                ],
            },
            "GOOGLE_API_KEY",
        ),
    ],
)
async def test_a_refusal_gives_its_cause_and_is_not_retried(server, provider, status, error, cause):
    model = server.add(JSONResponse({"type": "error", "error": error}, status), provider=provider)

    with pytest.raises(ModelFault, match=cause) as raised:
        await ask(model)

    assert (raised.value.may_pass, len(model.requests)) == (False, 1)
    assert "the-key" not in raised.value.message


@pytest.mark.parametrize("provider", ["anthropic", "bedrock", "vertex"])
async def test_claudes_prompt_is_cached_unless_that_is_turned_off(server, provider):
    name = "us.anthropic." * (provider == "bedrock") + "claude-sonnet-5"
    model = server.add("Hi", provider=provider, name=name)

    await ask(model)
    await ask(model, cache=False)

    assert ["cache_control" in str(body) for body in model.requests] == [True, False]


@pytest.mark.parametrize(("provider", "name"), EVERY_LIBRARY)
async def test_nothing_of_the_servers_identity_is_sent(
    server, provider, name, monkeypatch, tmp_path
):
    (token := tmp_path / "token").write_text("the-operators")
    # A look-up of the machine's identity would stop at this file, and fail.
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(token))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("MISTRAL_SA_TOKEN_PATH", str(token))
    for variable in ("AWS_BEARER_TOKEN_BEDROCK", "AZURE_OPENAI_AD_TOKEN", "OPENAI_ORG_ID"):
        monkeypatch.setenv(variable, "the-operators")
    for prefix in ("ANTHROPIC", "AZURE_OPENAI", "GOOGLE", "GROQ", "MISTRAL", "OPENAI"):
        monkeypatch.setenv(f"{prefix}_API_KEY", "the-operators")
        monkeypatch.setenv(f"{prefix}_CUSTOM_HEADERS", "X-Proxy-Key: the-operators")
    model = server.add("Hi", provider=provider, name=name)

    assert await ask(model, key=None) == "Hi"
    assert "the-operators" not in str(model.headers[0].items())


@pytest.mark.parametrize(("provider", "name"), EVERY_LIBRARY)
async def test_every_library_keeps_to_our_limits_and_follows_no_redirect(server, provider, name):
    packed = Response(b"", headers={"Content-Encoding": "gzip"})
    moved = Response(status_code=307, headers={"Location": f"{server.url}/chat/completions"})
    model = server.add(packed, moved, provider=provider, name=name)

    with pytest.raises(ModelFault, match="compressed"):
        await ask(model)
    with pytest.raises(ModelFault):
        await ask(model)
    assert len(model.paths) == 2


@pytest.mark.parametrize("name", ["claude-sonnet-5", "gemini-3-pro"])
async def test_a_service_account_signs_its_own_token(server, name):
    private, pem = rsa.generate_private_key(65537, 2048), serialization.Encoding.PEM
    written = private.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"client_email": "agent@shop.example", "private_key": written.decode()}
    model = server.add("Hi", provider="vertex", name=name)

    await ask(model, key=json.dumps(account | {"private_key_id": "1"}))

    public = private.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    token = model.headers[0]["Authorization"].removeprefix("Bearer ")
    assert jwt.decode(token, {"1": public})["iss"] == "agent@shop.example"
    assert model.paths[0].startswith(f"{PROJECT}/publishers/")
    compatible = f"{server.url}{PROJECT}/endpoints/openapi"
    await ask(model, key=json.dumps(account | {"private_key_id": "1"}), baseUrl=compatible)
    token = model.headers[1]["Authorization"].removeprefix("Bearer ")
    assert jwt.decode(token, {"1": public})["iss"] == "agent@shop.example"
    with pytest.raises(ModelFault, match="service account's JSON"):
        await ask(model, key='{"type": "external_account"}')


@pytest.mark.parametrize("provider", ["azure", "bedrock", "ollama", "vertex"])
def test_a_provider_without_one_address_asks_for_it(provider):
    with pytest.raises(ValueError, match=f"{provider} needs a `baseUrl`, such as http"):
        TunedModel(provider=provider, name="small")
