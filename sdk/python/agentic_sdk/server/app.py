"""The HTTP routes of an agent."""

import json
from collections.abc import AsyncIterator

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from sse_starlette import EventSourceResponse

from agentic_sdk.agent import AgenticAgent
from agentic_sdk.errors import ApiError, PlatformError
from agentic_sdk.server import agui
from agentic_sdk.server.agui_input import RunInput
from agentic_sdk.server.callers import CallerCheck
from agentic_sdk.server.card import card
from agentic_sdk.wire import JsonObject

MAX_BODY_BYTES = 64 * 2**20


def build(agent: AgenticAgent, callers: CallerCheck) -> FastAPI:
    app = FastAPI(title=agent.name, version=agent.version, docs_url=None, redoc_url=None)
    app.state.agentic_callers = callers

    @app.get("/health")
    async def health() -> JsonObject:
        return {"status": "healthy", "name": agent.name, "version": agent.version}

    @app.get("/.well-known/agent.json")
    @app.get("/.well-known/agent-card.json")
    async def agent_card(request: Request) -> JsonObject:
        return card(agent, str(request.url).partition("/.well-known/")[0])

    add_ag_ui(app, agent, "/ag-ui", callers)
    if agent.supports_a2a:
        _add_a2a(app, agent, callers)
    return app


def _add_a2a(app: FastAPI, agent: AgenticAgent, callers: CallerCheck) -> None:
    from agentic_sdk.server import a2a  # Imported late because protobuf is slow to load.

    endpoint = a2a.Endpoint(agent, f"{callers.platform.url}/mcp" if callers.platform else None)

    @app.post("/")
    async def call(request: Request) -> Response:
        try:
            user_id = await caller_of(request, agent, callers)
            return await endpoint.respond(request, await body_of(request), user_id)
        except PlatformError as error:
            return error_response(error)


def add_ag_ui(app: FastAPI, agent: AgenticAgent, path: str, callers: CallerCheck) -> None:
    @app.post(path)
    async def run_turn(request: Request) -> Response:
        try:
            user_id = await caller_of(request, agent, callers)
            events = agui.turn(agent, RunInput.model_validate_json(await body_of(request)), user_id)
        except PlatformError as error:
            return error_response(error)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"])) or "The body"
            detail = f"That is no AG-UI RunAgentInput. {place}: {fault['msg']}."
            return error_response(ApiError(detail, code="invalid_request", status=422))

        async def frames() -> AsyncIterator[str]:
            async for event in events:
                yield json.dumps(event)

        # The official client cannot read frames that end in CRLF.
        return EventSourceResponse(frames(), sep="\n")


async def caller_of(request: Request, agent: AgenticAgent, callers: CallerCheck) -> str | None:
    peer = request.client.host if request.client else None
    return await callers.user_of(peer, request.headers, agent.name)


async def body_of(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            detail = f"A request may have {MAX_BODY_BYTES // 2**20} MiB."
            raise ApiError(detail, code="too_large", status=413)
    return bytes(body)


def error_response(error: PlatformError) -> Response:
    """Returns the error as a response.

    A non-API error means the orchestrator's keys were unavailable.
    """
    status = error.status if isinstance(error, ApiError) else 503
    return JSONResponse({"code": error.code, "detail": error.detail}, status)
