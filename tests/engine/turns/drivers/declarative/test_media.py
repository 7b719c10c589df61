"""`image` and `transcription` agents, and audio for an `llm`."""

import base64
import json
from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML
from starlette.responses import JSONResponse, Response

from orchestrator.domain.errors import Invalid
from orchestrator.domain.segments import MediaUsage, Usage
from orchestrator.governance.budgets import prices
from orchestrator.governance.budgets.tables import PriceSpec
from orchestrator.infra.clients.models.media_spec import ImageSettings
from orchestrator.registry.manifests import loader
from tests.support import model_streams
from tests.support.artifacts import download, upload
from tests.support.manifests import flow, llm, load, texts
from tests.support.media_server import IMAGE, media_server, recording, refusal
from tests.support.paths import ROOT
from tests.test_docs import examples

WAV = recording()
CARD = "4111 1111 1111 1111"
REDACT = {"name": "cards", "detector": "personal-data", "kinds": ["card"], "action": "redact"}


@pytest.fixture(scope="module")
def provider():
    with media_server() as server:
        yield server


def part(data=WAV, kind="audio", label="audio/x-wav"):
    source = {"type": "data", "value": base64.b64encode(data).decode(), "mimeType": label}
    return {"type": kind, "source": source}


def words(text):
    return {"type": "text", "text": text}


def image(model, id="agent", **keys):
    return {"id": id, "kind": "image", "model": model.spec, **keys}


def transcription(model, id="agent", **keys):
    return {"id": id, "kind": "transcription", "model": model.spec, **keys}


def example(name, model=None):
    text = (ROOT / f"examples/media/{name}.yaml").read_text()
    assert text in examples("docs/how-to/images-and-audio.md", "yaml")
    manifest = YAML(typ="safe").load(text)
    if model:
        manifest["model"]["baseUrl"] = model.spec["baseUrl"]
    return manifest


def test_the_manuals_flow_turns_a_recording_into_a_poster(admin, user, provider):
    hears = provider.add("gpt-transcribe", key="the-key")
    paints = provider.add("gpt-image-2.5-flare", key="the-key")
    admin.post("/api/credentials", {"key": "OPENAI_API_KEY", "value": "the-key"})
    load(admin, example("voicemail", hears), example("poster", paints), example("spoken-poster"))
    audio = [{"type": "audio", "artifactId": upload(user, WAV, "audio/wav")["id"]}]

    heard, run = user.run(audio, "voicemail"), user.run(audio, "spoken-poster")

    assert run["error"] is None
    assert heard["structuredOutput"] == json.loads(
        examples("docs/how-to/images-and-audio.md", "json")[1]
    )
    assert texts(user.events(heard)) == ["Is my bicycle ready?"]
    assert hears.files == [[WAV], [WAV]]
    assert hears.requests[0] == {
        "model": "gpt-transcribe",
        "prompt": "A customer's message to a bicycle shop.",
        "languages": ["en"],
        "response_format": "json",
    }
    assert paints.requests == [
        {
            "model": "gpt-image-2.5-flare",
            "prompt": "A travel poster in flat colours, without lettering.\n\n"
            "It shows Is my bicycle ready?.",
            "n": 1,
            "size": "1024x1536",
            "quality": "low",
            "output_format": "png",
        }
    ]
    (made,) = run["structuredOutput"]["artifacts"]
    assert (made["mediaType"], made["sizeBytes"]) == ("image/png", len(IMAGE))
    assert download(user, {"id": made["artifactId"]}).content == IMAGE
    assert download(admin.user("other", "user"), {"id": made["artifactId"]}).status_code == 404
    half_a_minute, poster = 0.27 / 120, (100 * 5 + 1000 * 30) / 1e6
    assert run["usage"]["costUsd"] == pytest.approx(half_a_minute + poster)
    finish = next(e for e in admin.audit(heard) if e["type"] == "run:finish")
    assert finish["data"]["costUsd"] == pytest.approx(half_a_minute)


def test_an_image_step_works_from_the_flows_image_or_from_the_last_steps(admin, user, provider):
    model, sketch = provider.add("gpt-image-1.5"), b"\xff\xd8\xff sketch"
    first = {"agent": image(model, "draw"), "input": "A cat"}
    load(admin, flow("sequential", first, image(model, "tint", prompt="Make it blue")))

    run = user.run([words("Go"), part(sketch, "image", "image/png"), part()])

    assert model.files == [[sketch], [IMAGE]]
    assert [request["prompt"] for request in model.requests] == ["A cat", "Make it blue"]
    assert run["usage"]["costUsd"] == pytest.approx(2 * (100 * 5 + 200 * 8 + 1000 * 32) / 1e6)


def test_a_step_cannot_name_another_users_artifact(admin, user, provider):
    model = provider.add("whisper-1")
    load(admin, transcription(model, inputSchema={"artifactId": "string"}))
    named = {"artifactId": upload(admin, WAV, "audio/wav")["id"]}

    assert user.run(named)["error"]["code"] == "invalid_input"
    assert model.requests == []
    assert admin.run(named)["status"] == "completed"


def test_images_are_made_in_batches_and_a_budget_stops_them(admin, user, provider):
    model = provider.add("diffusion")
    price = {"model": "diffusion", "inputUsd": 0, "outputUsd": 0, "imageUsd": 0.5}
    admin.post("/api/prices", price)
    admin.post("/api/budgets", {"name": "art", "period": "month", "maxCostUsd": 2})
    load(admin, flow("sequential", image(model, "a", settings={"n": 3, "maxImagesPerCall": 2})))

    whole, stopped = user.run("Cats"), user.run("Dogs")

    assert len({each["artifactId"] for each in whole["structuredOutput"]["artifacts"]}) == 3
    assert whole["usage"]["costUsd"] == 1.5
    assert stopped["error"]["code"] == "budget_exceeded"
    assert [request["n"] for request in model.requests] == [2, 1, 2]


def test_a_model_without_a_price_is_not_called_under_a_dollar_budget(admin, user, provider):
    model = provider.add("diffusion")
    load(admin, image(model))
    assert user.run("A cat")["usage"]["costUsd"] is None
    assert admin.get("/api/usage")["total"]["costUsd"] is None
    admin.post("/api/budgets", {"name": "art", "period": "month", "maxCostUsd": 2})

    assert "No price is known for 'diffusion'" in user.run("A cat")["error"]["message"]
    assert len(model.requests) == 1

    admin.post("/api/prices", {"model": "*", "inputUsd": 1, "outputUsd": 1})
    without_tokens = user.run("A cat")
    assert without_tokens["error"]["code"] == "budget_exceeded"
    assert user.items("/api/artifacts", runId=without_tokens["id"]) == []


@pytest.mark.parametrize(
    ("rates", "tokens", "seconds", "cost"),
    [
        ({"minuteUsd": 0.01}, 0, 90, 0.015),
        ({"minuteUsd": 0.01}, 500, None, None),
        ({"inputUsd": 2}, 0, 90, None),
        ({"inputUsd": 2}, 500, None, 0.001),
        ({}, 0, None, 0),
    ],
)
async def test_a_price_needs_the_amount_that_it_is_for(rates, tokens, seconds, cost):
    price = PriceSpec.model_validate({"model": "a", "inputUsd": 0, "outputUsd": 0} | rates)
    media = MediaUsage(audio_seconds=seconds)
    used = Usage(model="a", input_tokens=tokens, total_tokens=tokens, media=media)

    assert (await prices.with_costs({"a": price}, [used]))[0].cost_usd == cost


def test_guardrails_redact_the_prompt_and_the_transcript_with_its_timings(admin, user, provider):
    hears, paints = provider.add("whisper-1", says=f"Use\n{CARD}"), provider.add("gpt-image-2")
    settings = {"timestampGranularities": ["word", "segment"], "temperature": 0, "language": "en"}
    load(admin, transcription(hears, settings=settings), image(paints, "paint"))
    timed = user.run([part()])["structuredOutput"]
    assert timed["words"][1] == {"text": "4111", "startSecond": 1, "endSecond": 2}
    assert timed["segments"] == [{"text": f"Use\n{CARD}", "startSecond": 0, "endSecond": 30}]
    admin.post("/api/guardrails", REDACT)

    run = user.run([part()])
    user.run(f"A card with {CARD}", "paint")

    assert run["structuredOutput"].keys() == {"text", "language", "durationInSeconds"}
    assert run["structuredOutput"]["text"].startswith("Use\n")
    seen = [run["output"], texts(user.events(run)), user.messages(run, "assistant")[0]["content"]]
    assert "4111" not in json.dumps([*seen, paints.requests[0]["prompt"]])


def test_a_guardrail_blocks_a_transcript(admin, user, provider):
    load(admin, transcription(provider.add("gpt-4o-mini-transcribe", says=CARD)))
    admin.post("/api/guardrails", REDACT | {"action": "block"})

    run = user.run([part()])

    assert (run["error"]["code"], run["output"], texts(user.events(run))) == ("blocked", None, [])
    assert run["usage"]["costUsd"] == pytest.approx((1000 * 3 + 100 * 1.25 + 100 * 5) / 1e6)


def test_input_that_cannot_be_transcribed_is_refused_before_any_request(admin, user, provider):
    model = provider.add("whisper-1")
    load(admin, transcription(model))
    linked = {"type": "audio", "source": {"type": "url", "value": "https://example.com/a.mp3"}}

    for given, cause in [
        ("Hello", "was given 0"),
        ([part(), part()], "was given 2"),
        ([part(IMAGE)], "not FLAC"),
        ([linked], "not fetched"),
    ]:
        assert cause in user.run(given)["error"]["message"]
    assert model.requests == []


def test_a_providers_refusal_is_explained_and_its_outage_is_retried(admin, user, provider):
    model = provider.add(
        "gpt-image-2",
        refusal(code="moderation_blocked"),
        refusal(429, code="insufficient_quota"),
        JSONResponse({"created": 1, "data": [{"url": "https://example.com/a.png"}]}),
        JSONResponse({"created": 1, "data": [{"b64_json": base64.b64encode(b"<svg>").decode()}]}),
        Response("<html>", media_type="text/html"),
        refusal(503),
    )
    odd = model.spec | {"providerOptions": {"openai": {"quality": "best"}}}
    spare = provider.add("gpt-image-2")
    load(admin, image(model), image(model, "odd") | {"model": odd})
    load(admin, image(model, "spared", fallbacks=[spare.spec]) | {"model": odd})

    for cause in (
        "content filter",
        "out of credit",
        "b64_json",
        "no PNG",
        "not answer with images",
    ):
        assert cause in user.run("A cat")["error"]["message"]
    assert user.run("A cat")["status"] == "completed"
    assert "`quality`" in user.run("A cat", "odd")["error"]["message"]
    assert (user.run("A cat", "spared")["status"], len(spare.requests)) == ("completed", 1)


def test_a_model_listens_to_audio_and_pays_the_rate_for_audio(admin, user, models):
    *chunks, last = model_streams.openai(model_streams.Turn("A bell"), "gpt-audio")
    last["usage"] = {"prompt_tokens": 110, "completion_tokens": 10, "total_tokens": 120}
    last["usage"]["prompt_tokens_details"] = {"audio_tokens": 100}
    frames = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in (*chunks, last))
    model = models.add(Response(frames, media_type="text/event-stream"), name="gpt-audio")
    load(admin, llm(model))

    run = user.run([words("What is it?"), part()])

    sound = {"data": base64.b64encode(WAV).decode(), "format": "wav"}
    assert model.said()[-1][1][1] == {"type": "input_audio", "input_audio": sound}
    assert run["usage"]["costUsd"] == pytest.approx((100 * 32 + 10 * 2.5 + 10 * 10) / 1e6)


def named(name, provider="openai", **keys):
    return SimpleNamespace(spec={"provider": provider, "name": name, **keys})


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        (image(named("gpt-image-2"), settings={"seed": 1}), "`seed`"),
        (image(named("gpt-image-2", temperature=1)), "`temperature`"),
        (image(named("claude", "anthropic")), "no Images API"),
        (image(named("a", providerOptions={"google": {"a": 1}})), "`google`"),
        (image(named("a", providerOptions={"openai": {"model": "dearer"}})), "`model`"),
        (image(named("a", providerOptions={"openai": {"outputFormat": "svg"}})), "svg"),
        (image(named("a"), settings={"size": "1x1", "aspectRatio": "1:1"}), "not both"),
        (image(named("a"), settings={"aspectRatio": "101:100"}), "`aspectRatio`"),
        (image(named("a"), prompt="{{secrets.KEY}}"), "would reach a model"),
        (
            transcription(named("gpt-transcribe"), settings={"timestampGranularities": ["word"]}),
            "`timestampGranularities`",
        ),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused_by_name(manifest, cause):
    with pytest.raises(Invalid) as refused:
        loader.read(json.dumps(manifest), "a.yaml")

    assert cause in refused.value.detail


@pytest.mark.parametrize(
    ("ratio", "size"), [("1:1", "1024x1024"), ("4:6", "1024x1536"), ("16:9", "1536x864")]
)
def test_a_ratio_becomes_a_size(ratio, size):
    assert ImageSettings(aspect_ratio=ratio).pixels == size
