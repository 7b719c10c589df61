"""A scripted provider of models, with OpenAI's and Anthropic's APIs."""

from contextlib import contextmanager

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.support.serving import serve_in_thread


class ModelServer:
    """Set `reply` (a text, or a whole Response) and `embed` (a text's vector)."""

    def __init__(self):
        self.url = ""
        self.reply = "Hello"
        self.embed = lambda text: [float(len(text)), 1.0]
        self.requests = []
        """The headers and the body of each."""

    def spec(self, name="scripted", provider="openai"):
        return {"provider": provider, "name": name, "baseUrl": self.url}

    async def answer(self, request):
        body = await request.json()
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
