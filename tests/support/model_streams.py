"""One turn of a model, as each provider streams it. Each uses 10 tokens in and 5 out."""

import base64
import json
import re
from dataclasses import dataclass, field

SIGNATURE = base64.b64encode(b"signed by the provider").decode()


@dataclass
class Turn:
    text: str = ""
    calls: list = field(default_factory=list)
    """Each is an id, a name and arguments."""
    thought: str = ""
    breaks_off: bool = False
    hits_limit: bool = False

    @property
    def words(self):
        return re.findall(r"\s*\S+\s*|\s+", self.text)


def _written(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def openai(turn, model):
    about = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": model}

    def chunk(finish_reason=None, **delta):
        return about | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    yield chunk(role="assistant")
    if turn.thought:
        yield chunk(reasoning_content=turn.thought)
    for word in turn.words:
        yield chunk(content=word)
    for index, (id, name, arguments) in enumerate(turn.calls):
        opening = {"index": index, "id": id, "type": "function", "function": {"name": name}}
        yield chunk(tool_calls=[opening])
        yield chunk(tool_calls=[{"index": index, "function": {"arguments": _written(arguments)}}])
    if not turn.breaks_off:
        yield chunk("length" if turn.hits_limit else "tool_calls" if turn.calls else "stop")
        usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
        yield about | {"choices": [], "usage": usage}


def anthropic(turn, model):
    usage = {"input_tokens": 10, "output_tokens": 0}
    message = {"id": "1", "type": "message", "role": "assistant", "model": model, "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage}}
    blocks = []
    if turn.thought:
        thought = {"type": "thinking_delta", "thinking": turn.thought}
        signed = {"type": "signature_delta", "signature": SIGNATURE}
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, [thought, signed]))
    if turn.text:
        words = [{"type": "text_delta", "text": word} for word in turn.words]
        blocks.append(({"type": "text", "text": ""}, words))
    for id, name, arguments in turn.calls:
        given = {"type": "input_json_delta", "partial_json": _written(arguments)}
        blocks.append(({"type": "tool_use", "id": id, "name": name, "input": {}}, [given]))
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    if not turn.breaks_off:
        reason = "tool_use" if turn.calls else "end_turn"
        ending = {"stop_reason": "max_tokens" if turn.hits_limit else reason}
        yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 5}}
        yield {"type": "message_stop"}


def google(turn, model):
    def chunk(part, **more):
        candidate = {"content": {"role": "model", "parts": [part]}, **more}
        return {"modelVersion": model, "candidates": [candidate]}

    if turn.thought:
        yield chunk({"text": turn.thought, "thought": True})
    for word in turn.words:
        yield chunk({"text": word})
    for id, name, arguments in turn.calls:
        call = {"id": id, "name": name, "args": arguments}
        yield chunk({"functionCall": call, "thoughtSignature": SIGNATURE})
    if not turn.breaks_off:
        usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
        reason = "MAX_TOKENS" if turn.hits_limit else "STOP"
        yield chunk({"text": ""}, finishReason=reason) | {"usageMetadata": usage}
