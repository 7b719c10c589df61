from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from orchestrator.agents.agents import named_agent
from orchestrator.agents.tables import Agent
from orchestrator.api.entry import Actor, GuardedRoute
from orchestrator.api.problems import ProblemDocument
from orchestrator.api.services import Services, Use
from orchestrator.domain.errors import Problem
from orchestrator.domain.people import Principal

_JSON_TYPES = ("application/json", "application/a2a+json")


class _RpcRoute(GuardedRoute):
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
async def get_agent_card(use: Use, actor: Actor, agent_id: str, request: Request) -> Response:
    """For A2A 1.0 and 0.3 alike. It needs a token, which says whose agent is meant."""
    from orchestrator.api.a2a import card

    return await card.respond(await _agent(use, actor, agent_id), use.public_url, request)


@router.post("/", include_in_schema=False)
@router.post("")
async def call_over_a2a(use: Use, actor: Actor, agent_id: str, request: Request) -> Response:
    """A2A's JSON-RPC binding, 1.0 and 0.3."""
    from orchestrator.api.a2a import handler

    agent = await _agent(use, actor, agent_id)
    return _wrong_type(request) or await handler.respond(use, actor, agent.id, request)


async def _agent(use: Services, actor: Principal, reference: str) -> Agent:
    async with use.database.reading() as tx:
        return await named_agent(tx, actor, reference)


def _wrong_type(request: Request) -> Response | None:
    if request.state.sent_as.partition(";")[0].strip().lower() in _JSON_TYPES:
        return None
    return _rpc_error(-32005, "Send JSON, with `Content-Type: application/json`.")


def _rpc_error(code: int, message: str) -> Response:
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": message}})
