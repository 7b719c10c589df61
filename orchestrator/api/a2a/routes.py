"""The A2A routes: the agent card and the JSON-RPC endpoint."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from orchestrator.api import bodies
from orchestrator.api.errors import ProblemDocument
from orchestrator.api.routing import Actor, AuthenticatedRoute
from orchestrator.api.services import Services, ServicesDep
from orchestrator.domain.errors import Invalid, Problem
from orchestrator.domain.json import Json
from orchestrator.domain.principals import Principal
from orchestrator.registry.agents.resources import named_agent
from orchestrator.registry.agents.tables import Agent

_JSON_TYPES = ("application/json", "application/a2a+json")


class _RpcRoute(AuthenticatedRoute):
    def refusal(self, request: Request, error: Exception) -> Response:
        if not (isinstance(error, Problem) and error.code == "invalid_json"):
            return super().refusal(request, error)
        return _wrong_type(request) or _rpc_error(-32700, error.detail)


router = APIRouter(
    prefix="/a2a/{agent_id}",
    tags=["a2a"],
    route_class=_RpcRoute,
    responses={"4XX": {"model": ProblemDocument}},
)


@router.get("/.well-known/agent.json", name="get_earlier_agent_card")
@router.get("/.well-known/agent-card.json")
async def get_agent_card(
    services: ServicesDep, actor: Actor, agent_id: str, request: Request
) -> Response:
    """For A2A 1.0 and 0.3 alike. It needs a token, which says whose agent is meant."""
    from orchestrator.api.a2a import card

    return await card.respond(await _agent(services, actor, agent_id), services.public_url, request)


@router.post("/", include_in_schema=False)
@router.post("")
async def call_over_a2a(
    services: ServicesDep, actor: Actor, agent_id: str, request: Request
) -> Response:
    """A2A's JSON-RPC binding, 1.0 and 0.3."""
    from orchestrator.api.a2a import handler

    agent = await _agent(services, actor, agent_id)
    refusal = _wrong_type(request) or _too_many_values(await request.json())
    return refusal or await handler.respond(services, actor, agent.id, request)


async def _agent(services: Services, actor: Principal, reference: str) -> Agent:
    async with services.database.reading() as tx:
        return await named_agent(tx, actor, reference)


def _wrong_type(request: Request) -> Response | None:
    if request.state.sent_as.partition(";")[0].strip().lower() in _JSON_TYPES:
        return None
    return _rpc_error(-32005, "Send JSON, with `Content-Type: application/json`.")


def _too_many_values(body: Json) -> Response | None:
    try:
        bodies.require_small_message(_without_content(body), "`data` and `metadata`")
    except Invalid as problem:
        id = body.get("id") if isinstance(body, dict) else None
        return _rpc_error(-32602, problem.detail, id if isinstance(id, str | int) else None)
    return None


def _without_content(body: Json) -> Json:
    match body:
        case {"params": {"message": {"parts": list(parts)} as message} as params}:
            return [
                bodies.without(body, "params"),
                bodies.without(params, "message", "metadata"),
                bodies.without(message, "parts", "metadata"),
                [bodies.without(part, "data", "metadata") for part in parts],
            ]
    return body


def _rpc_error(code: int, message: str, id: str | int | None = None) -> Response:
    return JSONResponse({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
