"""What Pydantic AI's and LangGraph's models get of a user's files."""

import base64

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import convert_to_openai_messages
from pydantic_ai import Agent, ModelResponse, RequestUsage, TextPart
from pydantic_ai.models.function import FunctionModel

from agentic_sdk import AgentError, AgentMessage, AgentTurnRequest, ToolCall
from agentic_sdk.adapters.langgraph import LangGraphAdapter
from agentic_sdk.adapters.pydantic_ai import PydanticAIAdapter
from agentic_sdk.server.agui_input import RunInput
from agentic_sdk.wire import file_part
from tests.sdk.attachments import DOCUMENT, IMAGE, PDF, PHOTO, QUESTION, TOOL_NOTE
from tests.support.tool_server import PNG

pytestmark = pytest.mark.anyio
both = pytest.mark.parametrize("framework", ["pydantic_ai", "langgraph"])
LINK = "https://example.com/dot.png"


def asking(*parts):
    return AgentMessage(role="user", parts=list(parts))


async def turn(framework, *messages, **fields):
    """Returns what the model was given, and the adapter's response."""
    seen = []

    def answer(given, _):
        seen.extend(part for message in given for part in message.parts)
        usage = RequestUsage(input_tokens=9, cache_read_tokens=5, output_tokens=1)
        return ModelResponse([TextPart("Seen.")], usage=usage)

    class Chat(GenericFakeChatModel):
        def _generate(self, given, *arguments, **options):
            seen.extend(given)
            return super()._generate(given, *arguments, **options)

    if framework == "pydantic_ai":
        adapter = PydanticAIAdapter(Agent(FunctionModel(answer, model_name="own")))
    else:
        adapter = LangGraphAdapter(create_agent(Chat(messages=iter(["Seen."]))))
    return seen, await adapter.handle_turn(AgentTurnRequest(messages=list(messages), **fields))


async def test_pydantic_ai_gets_files_and_reports_its_model():
    said = asking(QUESTION, IMAGE, DOCUMENT, file_part("url", LINK, None))
    (prompt,), response = await turn("pydantic_ai", said)

    text, image, document, link = prompt.content
    assert (text, link.kind, link.url) == ("What is this?", "image-url", LINK)
    assert (image.media_type, image.data) == ("image/png", base64.b64decode(PNG))
    assert (document.media_type, document.data) == ("application/pdf", b"%PDF-1.4\n")
    used = response.token_usage
    assert (used.model, used.total_tokens, used.cached_input_tokens) == ("own", 10, 5)


async def test_a_graph_gets_files_that_langchain_can_send_on():
    seen, _ = await turn("langgraph", asking(QUESTION, IMAGE, DOCUMENT))

    file = {"filename": "document.pdf", "file_data": f"data:application/pdf;base64,{PDF}"}
    assert convert_to_openai_messages(seen)[0]["content"] == [
        QUESTION,
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}},
        {"type": "file", "file": file},
    ]


@both
@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (PHOTO | {"metadata": {"filename": "cat.heic"}}, r"cat.heic \(image/heic\).*PNG"),
        (file_part("data", "AAAA", "application/zip"), "application/zip"),
        (file_part("data", "not base64!", "image/png"), "Base64"),
        (file_part("data", "gA==", "text/plain"), "UTF-8"),
        (file_part("url", "s3://bucket/dot.png", "image/png"), "http or https"),
        ({"type": "image"}, "`source`"),
    ],
)
async def test_an_unsupported_file_fails_only_its_own_run(framework, file, cause):
    with pytest.raises(AgentError, match=cause):
        await turn(framework, asking(QUESTION, file))

    seen, _ = await turn(framework, asking(QUESTION, file), asking(QUESTION))
    assert "which cannot be shown to you" in seen[0].content


@both
async def test_a_tools_file_is_named_to_the_model(framework):
    called = AgentMessage(role="assistant", tool_calls=[ToolCall(id="1", name="image")])
    parts = [{"type": "text", "text": "a dot"}, IMAGE]
    result = AgentMessage(role="tool", content="a dot", parts=parts, tool_call_id="1")

    seen, _ = await turn(framework, asking(QUESTION), called, result, asking(QUESTION))

    assert seen[2].content == TOOL_NOTE


@both
async def test_the_pages_context_ends_the_users_message(framework):
    context = [{"description": name, "value": "17"} for name in ("hitl_response", "Open bill")]
    given = RunInput(thread_id="t", run_id="r", messages=[], context=context)

    (said,), _ = await turn(framework, asking(QUESTION), page_context=given.page_context())

    assert said.content == "What is this?\nContext from the user's page:\nOpen bill: 17"


@both
async def test_audio_that_got_no_answer_is_not_sent_again(framework):
    said = asking(QUESTION, file_part("data", "AAAA", "audio/wav"))
    answer = AgentMessage(role="assistant", content="Heard.")

    after_failure, _ = await turn(framework, said, asking(QUESTION))
    after_answer, _ = await turn(framework, said, answer, asking(QUESTION))

    assert "(audio/wav), which cannot be shown to you" in after_failure[0].content
    assert "cannot be shown" not in str(after_answer[0].content)
    assert len(after_answer[0].content) == 2


@both
async def test_an_image_that_got_no_answer_is_tried_once_more(framework):
    said, again = asking(QUESTION, IMAGE), asking(QUESTION)

    second, _ = await turn(framework, said, again)
    third, _ = await turn(framework, said, again, again)

    assert len(second[0].content) == 2
    assert "(image/png), which cannot be shown to you" in third[0].content
