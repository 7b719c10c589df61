"""A scripted provider of models, with each API that the orchestrator speaks."""

import asyncio
import json
from contextlib import contextmanager
from uuid import uuid4

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from tests.support import model_rules, model_streams
from tests.support.model_streams import Turn
from tests.support.serving import serve_in_thread


def calls(name, arguments=None, *, id="call_1", text=""):
    """A turn in which the model calls one tool."""
    return Turn(text, [(id, name, {} if arguments is None else arguments)])


class ScriptedModel:
    """Streams its turns in order, and then the last again.

    A turn is a text, a Turn, a whole Response, or a function from the request's body to one of
    those. A function runs in a thread, so it may wait.
    """

    def __init__(self, url, turns, provider, name):
        self.spec = {"provider": provider, "name": name, "baseUrl": url}
        self.turns = turns
        self.requests = []
        self.headers = []
        self.paths = []

    def said(self, number=-1):
        """The roles and contents of one request, in OpenAI's form."""
        return [(m["role"], m.get("content")) for m in self.requests[number]["messages"]]

    def offered(self, number=-1):
        return {
            t["function"]["name"]: t["function"] for t in self.requests[number].get("tools", [])
        }

    async def answer(self, request, body):
        path = request.url.path
        self.paths.append(path)
        api = model_rules.api_at(path)
        if refusal := model_rules.refusal(api, self.spec["provider"], body):
            return JSONResponse({"error": {"message": refusal}}, 400)
        turn = self.turns[min(len(self.requests), len(self.turns) - 1)]
        self.requests.append(body)
        self.headers.append(request.headers)
        if callable(turn) and not isinstance(turn, Response):
            turn = await asyncio.to_thread(turn, body)
        if isinstance(turn, Response):
            return turn
        form = getattr(model_streams, api)
        if api == "openai":
            form = model_streams.DIALECTS.get(self.spec["provider"], form)
        events = form(Turn(turn) if isinstance(turn, str) else turn, self.spec["name"])
        if path.endswith("/invoke-with-response-stream"):
            frames = b"".join(map(model_streams.aws_frame, events))
            return Response(frames, media_type="application/vnd.amazon.eventstream")
        frames = (
            f"event: {e.get('type')}\n" * ("type" in e) + f"data: {json.dumps(e)}\n\n"
            for e in events
        )
        return StreamingResponse(frames, media_type="text/event-stream")


class ModelServer:
    """`add` scripts a model that streams.

    For the others, set `reply` (a text, or a whole Response) and `embed` (a text's vector).
    """

    def __init__(self):
        self.url = ""
        self.reply = "Hello"
        self.embed = lambda text: [float(len(text)), 1.0]
        self.requests = []
        """The headers and the body of each."""
        self._scripted = {}

    def add(self, *turns, provider="openai", name=None):
        model = ScriptedModel(self.url, turns, provider, name or f"model-{uuid4().hex[:12]}")
        self._scripted[model.spec["name"]] = model
        return model

    def spec(self, name="scripted", provider="openai"):
        return {"provider": provider, "name": name, "baseUrl": self.url}

    async def answer(self, request):
        body = await request.json()
        in_path = request.path_params["path"].removesuffix("/invoke-with-response-stream")
        in_path = in_path.rpartition("/")[2].partition(":")[0]
        if model := self._scripted.get(body.get("model", in_path)):
            return await model.answer(request, body)
        self.requests.append((request.headers, body))
        if isinstance(self.reply, Response):
            return self.reply
        answers = {
            "chat/completions": self._chat,
            "embeddings": self._embeddings,
            "v1/messages": self._message,
        }
        answer = answers[request.path_params["path"]](body)
        return JSONResponse({"id": "1", "model": body["model"], **answer})

    def _chat(self, body):
        message = {"role": "assistant", "content": self.reply}
        usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
        return {
            "object": "chat.completion",
            "created": 1,
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
            "usage": usage | {"prompt_tokens_details": {"cached_tokens": 4}},
        }

    def _message(self, body):
        return {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "text", "text": self.reply}],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": 6, "cache_read_input_tokens": 4, "output_tokens": 5},
        }

    def _embeddings(self, body):
        data = [{"index": n, "embedding": self.embed(text)} for n, text in enumerate(body["input"])]
        return {"data": data, "usage": {"prompt_tokens": len(data), "total_tokens": len(data)}}


@contextmanager
def model_server():
    server = ModelServer()
    app = Starlette(routes=[Route("/{path:path}", server.answer, methods=["POST"])])
    with serve_in_thread(app) as server.url:
        yield server
