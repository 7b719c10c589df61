"""An outside service that decides about calls. It verifies each request, as a real one would."""

import base64
import inspect
from contextlib import contextmanager

from standardwebhooks import Webhook
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.support.serving import serve_in_thread

SECRET = base64.b64encode(b"d" * 32).decode()


class DecisionService:
    def __init__(self):
        self.url = None
        self.answer = {"verdict": "allow"}
        """JSON, a response, or an async function that returns either."""
        self.requests = []
        self.headers = []

    async def respond(self, request):
        self.requests.append(Webhook(SECRET).verify(await request.body(), dict(request.headers)))
        self.headers.append(request.headers)
        answer = await self.answer() if inspect.iscoroutinefunction(self.answer) else self.answer
        return answer if isinstance(answer, Response) else JSONResponse(answer)


@contextmanager
def decision_service():
    service = DecisionService()
    app = Starlette(routes=[Route("/", service.respond, methods=["POST"])])
    with serve_in_thread(app) as service.url:
        yield service
