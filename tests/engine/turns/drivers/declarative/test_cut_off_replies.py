"""A model's reply that its provider cut off is not used, and is still paid for."""

import pytest
from starlette.responses import JSONResponse, Response

from orchestrator.domain.messages import Message
from orchestrator.infra.clients.http import model_http_client
from orchestrator.infra.clients.models import (
    Chat,
    ModelFault,
    Models,
    ModelSpec,
    TunedModel,
    limits,
)
from tests.support.manifests import llm, load, mcp
from tests.support.model_server import model_server
from tests.support.model_streams import Turn


@pytest.mark.parametrize("provider", ["openai", "anthropic", "google"])
@pytest.mark.parametrize("calls_a_tool", [False, True])
def test_a_reply_cut_off_by_length_fails_the_run(admin, user, models, provider, calls_a_tool):
    calls = [("call_1", "image", {} if provider == "google" else "")] if calls_a_tool else []
    model = models.add(Turn("Do not", calls, hits_limit=True), "Done", provider=provider)
    load(admin, llm(model, tools=[mcp("image")]))

    run = user.run()

    assert (run["error"]["code"], run["usage"]["totalTokens"]) == ("agent_error", 15)
    assert "`maxTokens`" in run["error"]["message"]
    assert "tool:decision" not in [event["type"] for event in admin.audit(run)]


def test_a_fallback_answers_in_its_place(admin, user, models):
    first, second = models.add(Turn("Half", hits_limit=True)), models.add("Whole")
    load(admin, llm(first, fallbacks=[second.spec]))

    run = user.run()

    assert (run["output"], run["usage"]["totalTokens"]) == ("Whole", 30)


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("reason", "cause"),
    [("length", "cut off"), ("content_filter", "content filter"), ("interrupted", "broke off")],
)
async def test_a_summary_or_a_verdict_must_be_whole_too(reason, cause):
    choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", "content": "A"}}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    about = {"id": "1", "object": "chat.completion", "created": 1, "model": "small"}
    with model_server() as server:
        server.reply = JSONResponse(about | {"choices": [choice], "usage": usage})
        async with model_http_client() as http:
            with pytest.raises(ModelFault, match=cause) as raised:
                await Models(http).complete(ModelSpec(**server.spec()), None, "Hi")

    assert raised.value.usage.total_tokens == 15


@pytest.mark.anyio
async def test_a_stream_has_a_largest_number_of_lines(models):
    endless = Response(b":\n" * (limits.MAX_STREAM_LINES + 1), media_type="text/event-stream")
    chat = Chat("", [Message(id="1", role="user", content="Hi")])

    async with model_http_client() as http:
        with pytest.raises(ModelFault, match="lines"):
            await Models(http).chat(TunedModel(**models.add(endless).spec), None, chat, print)
