"""An `llm` agent and its providers."""

import json
import threading
import time

import pytest
from starlette.responses import JSONResponse, Response

from tests.support import model_streams
from tests.support.manifests import llm, load, mcp, texts
from tests.support.model_server import calls
from tests.support.model_streams import SIGNATURE, Turn
from tests.support.tool_server import PNG

PROVIDERS = ["openai", "anthropic", "google"]


def status(code, **headers):
    return JSONResponse({"error": {"code": code, "message": "the-key"}}, code, headers)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_model_calls_a_tool_and_answers(admin, user, models, tools, mark, provider):
    paying = Turn("One moment.", [("call_1", "pay", {"amount": 7, "to": mark})], thought="Pay it.")
    model = models.add(paying, "It is paid.", provider=provider)
    admin.post("/api/credentials", {"key": f"{provider.upper()}_API_KEY", "value": "the-key"})
    prices = {"model": model.spec["name"], "inputUsd": 1000, "outputUsd": 2000}
    admin.post("/api/prices", prices)
    load(admin, llm(model, tools=[mcp("pay")], instruction="Help with {{userQuery}}."))

    run = user.run("my bill")

    assert (run["output"], run["structuredOutput"]) == ("It is paid.", None)
    assert (run["usage"]["totalTokens"], run["usage"]["costUsd"]) == (30, 0.04)
    assert len(tools.calls("pay", to=mark)) == 1
    first, second = map(json.dumps, model.requests)
    assert "Help with my bill." in first
    assert "paid 7" in second
    assert (SIGNATURE in second) == (provider != "openai")
    assert "the-key" in str(model.headers[0])
    events = user.events(run)
    assert texts(events) == ["One moment.", "It is paid."]
    assert [e["delta"] for e in events if e["type"] == "REASONING_MESSAGE_CONTENT"] == ["Pay it."]
    assert [e["type"] for e in admin.audit(run)].count("tool:decision") == 1


def test_a_session_goes_on_with_examples_a_prompt_and_settings(admin, user, models):
    model = models.add("First", "Second")
    settings = {"temperature": 0.2, "maxTokens": 64, "topP": 0.9, "stopSequences": ["END"]}
    agent = llm(model, prompt="Q: {{userQuery}}", examples=[{"input": "2+2", "output": "4"}])
    load(admin, agent | {"model": model.spec | settings})

    user.run("one", sessionId="chat")
    user.run("two", sessionId="chat")

    (_, system), *history = model.said()
    assert system == "Help.\n\nExample input: 2+2\nIts reply: 4"
    assert history == [("user", "one"), ("assistant", "First"), ("user", "Q: two")]
    sent = model.requests[-1]
    assert (sent["temperature"], sent["top_p"], sent["stop"]) == (0.2, 0.9, ["END"])
    assert sent["max_completion_tokens"] == 64


def test_reasoning_settings_reach_a_model_that_reasons(admin, user, models):
    model = models.add("Done", name="gpt-6.1-terra")
    load(admin, llm(model) | {"model": model.spec | {"reasoning": {"effort": "high"}}})

    assert user.run()["output"] == "Done"
    assert model.requests[0]["reasoning"]["effort"] == "high"


@pytest.mark.parametrize("provider", PROVIDERS)
def test_an_image_in_the_input_reaches_the_model(admin, user, models, provider):
    model = models.add("A dot", provider=provider)
    load(admin, llm(model, prompt="Describe: {{userQuery}}"))
    image = {"type": "image", "source": {"type": "data", "value": PNG, "mimeType": "image/png"}}

    assert user.run([{"type": "text", "text": "this"}, image])["output"] == "A dot"

    sent = json.dumps(model.requests[0]).replace("_", "/").replace("-", "+")
    assert PNG in sent
    assert "Describe: this" in sent


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("fault", [status(503), status(401), Turn("Half an", breaks_off=True)])
def test_the_next_model_answers_when_one_fails(admin, user, models, provider, fault):
    first, second, third = models.add(fault, provider=provider), models.add("Whole"), models.add("")
    load(admin, llm(first, fallbacks=[second.spec, third.spec]))

    run = user.run()

    assert [m["content"] for m in user.messages(run, "assistant")] == ["Whole"]
    assert [len(each.requests) for each in (first, second, third)] == [1, 1, 0]
    used = {each["model"]: each["totalTokens"] for each in run["usageByModel"]}
    assert used[second.spec["name"]] == 15


@pytest.mark.parametrize("provider", PROVIDERS)
def test_retry_after_is_waited_out(admin, user, models, provider):
    asked_at = []

    def noting(turn):
        return lambda _: asked_at.append(time.monotonic()) or turn

    model = models.add(noting(status(429, **{"Retry-After": "2"})), noting("Hi"), provider=provider)
    load(admin, llm(model))

    assert user.run()["output"] == "Hi"
    assert asked_at[1] - asked_at[0] >= 2


@pytest.mark.parametrize(
    ("fault", "retries", "asked", "named"),
    [
        (status(401), None, 1, "OPENAI_API_KEY"),
        (status(429, **{"Retry-After": "86400"}), None, 1, "86400 s"),
        (status(500), 1, 2, "HTTP 500"),
    ],
)
def test_a_failure_names_its_cause(admin, user, models, fault, retries, asked, named):
    model = models.add(fault)
    load(admin, llm(model) | {"model": model.spec | {"maxRetries": retries}})

    error = user.run()["error"]

    assert (error["code"], len(model.requests)) == ("agent_error", asked)
    assert named in error["message"]
    assert "the-key" not in error["message"]


def test_a_run_is_cancelled_while_its_model_thinks(admin, user, models):
    asked, released = threading.Event(), threading.Event()
    load(admin, llm(models.add(lambda _: asked.set() or (released.wait(30) and "Late"))))
    run = user.run(wait=0)
    assert asked.wait(30)

    assert user.post(f"/api/runs/{run['id']}/cancel", wait=30)["status"] == "cancelled"
    released.set()


SENTIMENT = {"mood": {"type": "string", "enum": ["good", "bad"]}, "score": "number"}


@pytest.mark.parametrize(
    "reply", ['{"mood":"good","score":1}', '```json\n{"mood":"good","score":1}```']
)
def test_a_typed_reply_is_repaired_once(admin, user, models, reply):
    model = models.add('{"mood": "fine", "score": 1}', reply)
    load(admin, llm(model, outputSchema=SENTIMENT))

    run = user.run()

    assert run["structuredOutput"] == json.loads(run["output"]) == {"mood": "good", "score": 1}
    role, complaint = model.said()[-1]
    assert role == "user"
    assert "/mood" in complaint
    assert model.requests[0]["response_format"]["json_schema"]["schema"]["required"] == [*SENTIMENT]


def test_a_second_bad_reply_fails_the_run(admin, user, models):
    model = models.add("Good, I think", calls("echo", {"text": "x"}), "Still good")
    load(admin, llm(model, outputSchema=SENTIMENT, tools=[mcp("echo")]))

    run = user.run()

    assert (run["error"]["code"], len(model.requests)) == ("invalid_output", 3)
    assert run["usage"]["totalTokens"] == 45


@pytest.mark.parametrize("given", [{"topic": "tea"}, '{"topic": "tea"}', "tea"])
def test_typed_input_fills_the_templates(admin, user, models, given):
    model = models.add("Done")
    fields = {"topic": "string", "tone": {"type": "string", "default": "dry"}}
    load(admin, llm(model, inputSchema=fields, instruction="{{topic}}, {{tone}}{{missing}}"))

    assert user.run(given)["output"] == "Done"
    assert model.said()[0] == ("system", "tea, dry")


@pytest.mark.parametrize("given", [{"count": "many"}, {}, {"count": 1, "cuont": 2}, "many"])
def test_input_that_does_not_fit_starts_no_run(admin, user, models, given):
    load(admin, llm(models.add(""), inputSchema={"count": "integer"}))

    refusal = user.run(given, expect=422)

    assert refusal["code"] == "invalid_input"
    assert "count" in refusal["detail"]
    assert user.items("/api/runs") == []


@pytest.mark.parametrize(
    ("keys", "request_keys", "asked"),
    [({"maxSteps": 3}, {}, 3), ({"tokenBudget": 20}, {}, 2), ({"maxSteps": 3}, {"maxSteps": 1}, 1)],
)
def test_limits_end_a_model_that_never_stops(admin, user, models, keys, request_keys, asked):
    model = models.add(calls("echo", {"text": "again"}))
    load(admin, llm(model, tools=[mcp("echo")], **keys))

    assert user.run(**request_keys)["error"]["code"] == "budget_exceeded"
    assert len(model.requests) == asked


@pytest.mark.parametrize(("reported", "counted"), [(10**30, 10**9), (1.5, 1)])
def test_an_odd_count_of_tokens_does_not_lose_the_answer(admin, user, models, reported, counted):
    *chunks, last = model_streams.openai(Turn("Hi"), "model")
    last["usage"]["prompt_tokens"] = reported
    frames = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in (*chunks, last))
    load(admin, llm(models.add(Response(frames, media_type="text/event-stream"))))

    run = user.run()

    assert (run["output"], run["usage"]["inputTokens"]) == ("Hi", counted)
