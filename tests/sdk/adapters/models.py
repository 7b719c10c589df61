"""Scripted models. Each line `NAME {JSON}` of the user's message is a call; then they report."""

import json
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic_ai.models.function import DeltaToolCall, FunctionModel


def ask_for(*calls):
    return "\n".join(f"{name} {json.dumps(arguments)}" for name, arguments in calls)


def _step(asked, results, offered):
    """The pieces of text, and the calls."""
    if results:
        return ["Got: ", "; ".join(sorted(results))], []
    calls = [line.split(" ", 1) for line in asked.splitlines() if line.endswith("}")]
    assert {name for name, _ in calls} <= set(offered)
    return (["On ", "it."] if calls else ["Heard: ", asked]), calls


def pydantic_model(prompts):
    async def stream(messages, info):
        parts = [part for message in messages for part in message.parts]
        prompts.append([info.instructions or "", *(str(getattr(p, "content", "")) for p in parts)])
        last = max(n for n, part in enumerate(parts) if part.part_kind == "user-prompt")
        results = [str(p.content) for p in parts[last:] if p.part_kind == "tool-return"]
        pieces, calls = _step(parts[last].content, results, [t.name for t in info.function_tools])
        for piece in pieces:
            yield piece
        for n, call in enumerate(calls):
            yield {n: DeltaToolCall(*call, tool_call_id=uuid4().hex)}

    return FunctionModel(stream_function=stream)


class ChatModel(BaseChatModel):
    prompts: object

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self.bind(offered=[convert_to_openai_tool(t)["function"]["name"] for t in tools])

    def _stream(self, messages, stop=None, run_manager=None, offered=(), **_):
        self.prompts.append([message.text for message in messages])
        last = max(n for n, message in enumerate(messages) if message.type == "human")
        results = [message.text for message in messages[last:] if message.type == "tool"]
        pieces, calls = _step(messages[last].text, results, offered)
        for piece in pieces:
            yield ChatGenerationChunk(message=AIMessageChunk(piece))
        chunks = [
            {"name": name, "args": arguments, "id": uuid4().hex, "index": n}
            for n, (name, arguments) in enumerate(calls)
        ]
        usage = {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}
        yield ChatGenerationChunk(
            message=AIMessageChunk("", tool_call_chunks=chunks, usage_metadata=usage)
        )

    def _generate(self, messages, stop=None, run_manager=None, **options):
        first, *rest = (chunk.message for chunk in self._stream(messages, **options))
        return ChatResult(generations=[ChatGeneration(message=sum(rest, first))])
