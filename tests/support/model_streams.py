"""One turn of a model, as each provider streams it. Each uses 10 tokens in and 5 out."""

import base64
import json
import re
import struct
import zlib
from dataclasses import dataclass, field, replace

SIGNATURE = base64.b64encode(b"signed by the provider").decode()


@dataclass
class Turn:
    text: str = ""
    calls: list = field(default_factory=list)
    """Each is an id, a name and arguments."""
    thought: str = ""
    breaks_off: bool = False
    hits_limit: bool = False
    finish_reason: str = ""

    @property
    def words(self):
        return re.findall(r"\s*\S+\s*|\s+", self.text)


def _written(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def openai(turn, model, thinking=lambda text: {"reasoning_content": text}, on_calls=None):
    about = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": model}

    def chunk(finish_reason=None, **delta):
        return about | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    yield chunk(role="assistant")
    if turn.thought:
        yield chunk(**thinking(turn.thought))
    for word in turn.words:
        yield chunk(content=word)
    for index, (id, name, arguments) in enumerate(turn.calls):
        opening = {"index": index, "id": id, "type": "function", "function": {"name": name}}
        yield chunk(tool_calls=[opening | (on_calls or {})])
        yield chunk(tool_calls=[{"index": index, "function": {"arguments": _written(arguments)}}])
    if not turn.breaks_off:
        reason = "length" if turn.hits_limit else "tool_calls" if turn.calls else "stop"
        yield chunk(turn.finish_reason or reason)
        usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
        yield about | {"choices": [], "usage": usage}


def _reasoning_field(turn, model):
    return openai(turn, model, lambda text: {"reasoning": text})


def _groq(turn, model):
    *chunks, usage = _reasoning_field(turn, model)
    return [*chunks[:-1], chunks[-1] | {"x_groq": {"id": "1", "usage": usage["usage"]}}]


def _mistral(turn, model):
    def thinking(text):
        return {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]}

    *chunks, last, usage = openai(replace(turn, calls=[]), model, thinking)
    calls = [
        {"index": index, "id": id, "function": {"name": name, "arguments": _written(arguments)}}
        for index, (id, name, arguments) in enumerate(turn.calls)
    ]
    if calls:
        last["choices"][0] |= {"delta": {"tool_calls": calls}, "finish_reason": "tool_calls"}
    return [*chunks, last | {"usage": usage["usage"]}]


def _openrouter(turn, model):
    def thinking(text):
        detail = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
        return {"reasoning_details": [detail | {"text": text, "signature": SIGNATURE}]}

    return (chunk | {"provider": "Upstream"} for chunk in openai(turn, model, thinking))


def _gemini(turn, model):
    signed = {"extra_content": {"google": {"thought_signature": SIGNATURE}}}
    return openai(turn, model, on_calls=signed)


DIALECTS = {
    "gemini": _gemini,
    "groq": _groq,
    "mistral": _mistral,
    "ollama": _reasoning_field,
    "openrouter": _openrouter,
}


def responses(turn, model):
    about = {"id": "resp_1", "object": "response", "created_at": 1, "model": model, "output": []}
    yield {"type": "response.created", "response": about | {"status": "in_progress"}}
    items = []
    if turn.thought:
        part = {"type": "summary_text", "text": ""}
        summaries, deltas = turn.thought.split("\n\n"), []
        for n, text in enumerate(summaries):
            at = {"summary_index": n}
            deltas.append({"type": "response.reasoning_summary_part.added", "part": part} | at)
            deltas.append({"type": "response.reasoning_summary_text.delta", "delta": text} | at)
        whole = {"summary": [part | {"text": s} for s in summaries], "encrypted_content": SIGNATURE}
        items.append(({"type": "reasoning", "id": "rs_1", "summary": []}, deltas, whole))
    if turn.text:
        message = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
        delta = {"type": "response.output_text.delta", "content_index": 0}
        whole = {"content": [{"type": "output_text", "text": turn.text, "annotations": []}]}
        items.append((message, [delta | {"delta": word} for word in turn.words], whole))
    for id, name, arguments in turn.calls:
        call = {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name}
        delta = {"type": "response.function_call_arguments.delta", "delta": _written(arguments)}
        items.append((call | {"arguments": ""}, [delta], {"arguments": _written(arguments)}))
    for index, (item, deltas, whole) in enumerate(items):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        for delta in deltas:
            yield delta | {"item_id": item["id"], "output_index": index}
        yield {"type": "response.output_item.done", "output_index": index, "item": item | whole}
    if not turn.breaks_off:
        status = "incomplete" if turn.hits_limit else "completed"
        ending = {
            "status": status,
            "incomplete_details": {"reason": "max_output_tokens"} if turn.hits_limit else None,
            "output": [item | whole for item, _, whole in items],
            "usage": {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15},
        }
        yield {"type": f"response.{status}", "response": about | ending}


def aws_frame(event):
    """One event in AWS's binary event stream."""
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    headers = b"".join(
        struct.pack("B", len(name)) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in ((b":event-type", b"chunk"), (b":message-type", b"event"))
    )
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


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
