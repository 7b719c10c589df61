"""Anthropic's Messages API with scripted answers, for the real Claude Code program."""

import json
import os
from itertools import count

from fastapi import FastAPI, Request, Response


class ScriptedClaude:
    """An answer is a text, or a list of (tool, arguments) or (tool, arguments, call id)."""

    def __init__(self):
        self.answers, self.requests, self._ids = [], [], count()
        self.app = FastAPI()
        self.app.post("/v1/messages")(self._answer)

    def will(self, *answers):
        self.answers, self.requests = list(answers), []

    def results(self, position=-1):
        """The results of tools that the model was sent, as (is an error, content as JSON)."""
        return [
            (block.get("is_error", False), json.dumps(block["content"]))
            for message in self.requests[position]["messages"]
            if isinstance(message["content"], list)
            for block in message["content"]
            if block["type"] == "tool_result"
        ]

    async def _answer(self, request: Request):
        body = await request.json()
        self.requests.append(body)
        if not self.answers:
            return Response(status_code=400)
        events = self._events(self.answers.pop(0), body["model"])
        stream = "".join(
            f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n"
            for kind, data in events
        )
        return Response(stream, media_type="text/event-stream")

    def _events(self, answer, model):
        usage = {"input_tokens": 10, "output_tokens": 3}
        message = {"id": f"msg_{next(self._ids)}", "type": "message", "role": "assistant"}
        yield "message_start", {"message": message | dict(model=model, content=[], usage=usage)}  # noqa: C408
        if isinstance(answer, str):
            blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": answer})]
        else:
            blocks = [self._call(*call) for call in answer]
        for index, (block, delta) in enumerate(blocks):
            yield "content_block_start", {"index": index, "content_block": block}
            yield "content_block_delta", {"index": index, "delta": delta}
            yield "content_block_stop", {"index": index}
        reason = "end_turn" if isinstance(answer, str) else "tool_use"
        yield "message_delta", {"delta": {"stop_reason": reason}, "usage": usage}
        yield "message_stop", {}

    def _call(self, tool, arguments, call_id=None):
        call_id = call_id or f"toolu_{next(self._ids)}"
        block = {"type": "tool_use", "id": call_id, "name": tool, "input": {}}
        return block, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}


def claude_settings(home, model_url):
    """The whole environment of a Claude Code that reaches only the scripted model."""
    return {
        "PATH": os.defpath,
        "HOME": str(home),
        "TMPDIR": str(home),
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "ANTHROPIC_BASE_URL": model_url,
        "ANTHROPIC_API_KEY": "unused",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_TELEMETRY": "1",
        # Whatever else it might ask for ends at the scripted server.
        "HTTP_PROXY": model_url,
        "HTTPS_PROXY": model_url,
        "NO_PROXY": "127.0.0.1",
    }
