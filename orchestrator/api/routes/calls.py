"""Routes for calls that a program makes with an agent key, and runs itself."""

from typing import Annotated

from fastapi import Depends, Header, Request

from orchestrator.api import routing
from orchestrator.api.long_poll import WaitSeconds
from orchestrator.api.services import ServicesDep, services_of
from orchestrator.domain.errors import Invalid, TooLarge, Unauthenticated
from orchestrator.domain.json import Json
from orchestrator.engine.commands.caller_calls import Client
from orchestrator.engine.commands.caller_schemas import (
    CallAnswer,
    CallReport,
    HookReport,
    NewCall,
    UserMessage,
)
from orchestrator.engine.commands.caller_sessions import KeyHolder
from orchestrator.engine.commands.single_call_runs import CallRequest


class _KeyRoute(routing.AuthenticatedRoute):
    async def authenticate(self, request: Request) -> None:
        services = await services_of(request)
        if not (secret := routing.bearer_token(request)):
            raise Unauthenticated("Send an agent key as `Authorization: Bearer KEY`.")
        request.state.holder = holder = await services.caller_calls.authenticate(secret)
        # A caller over the rate limit can still report and cancel.
        if not self.path.endswith(("/result", "/cancel")):
            await services.request_rate.charge(holder.key.tenant_id, "mcp", holder.key.id)

    def body_in_place_of(self, refusal: TooLarge) -> Json:
        """The function has run, so a result that is too large must not leave that in doubt."""
        if self.path.endswith("/result"):
            return {"unusable": "it is over the limits on a request's size"}
        raise refusal


router = routing.router("calls", _KeyRoute)


async def _holder(request: Request) -> KeyHolder:
    holder: KeyHolder = request.state.holder
    return holder


async def _client(request: Request, wait: WaitSeconds = 0) -> Client:
    return Client(request.state.holder, wait, request.is_disconnected)


_Holder = Annotated[KeyHolder, Depends(_holder)]
_Client = Annotated[Client, Depends(_client)]
_IdempotencyKey = Header(min_length=1, max_length=256)


@router.post("/calls")
async def make_call(
    services: ServicesDep,
    client: _Client,
    body: NewCall,
    idempotency_key: Annotated[str, _IdempotencyKey],
    traceparent: Annotated[str | None, Header()] = None,
    tracestate: Annotated[str | None, Header()] = None,
) -> CallAnswer:
    """Asks whether a call may run. Repeat the request to go on waiting."""
    request = CallRequest(body.tool, body.arguments, idempotency_key, traceparent, tracestate)
    return await services.caller_calls.ask(client, body, request)


@router.post("/calls/{id}/result")
async def report_call(
    services: ServicesDep, client: _Client, id: str, body: CallReport
) -> CallAnswer:
    """Reports what a call returned. The answer has the result as guardrails left it."""
    return await services.caller_calls.report(client, id, body)


@router.post("/calls/result")
async def report_call_without_id(
    services: ServicesDep,
    client: _Client,
    body: HookReport,
    idempotency_key: Annotated[str | None, _IdempotencyKey] = None,
) -> CallAnswer:
    """Reports the result of the call that the `Idempotency-Key`, or else `call`, names."""
    if (named := idempotency_key or body.call) is None:
        raise Invalid("Name the call with its `Idempotency-Key` header, or with `call`.")
    id = await services.caller_calls.find(client.holder, named)
    return await services.caller_calls.report(client, id, body)


@router.post("/calls/messages", status_code=204)
async def add_user_message(services: ServicesDep, holder: _Holder, body: UserMessage) -> None:
    """Adds what the user wrote to a session, if the agent has `trustUserMessage`."""
    await services.caller_calls.add_user_message(holder, body.session_id, body.user_message)


@router.post("/calls/{id}/resume")
async def resume_call(services: ServicesDep, client: _Client, id: str) -> CallAnswer:
    """Does what repeating the first request would, so it may answer `run`."""
    return await services.caller_calls.resume(client, id)


@router.post("/calls/{id}/cancel")
async def cancel_call(services: ServicesDep, client: _Client, id: str) -> CallAnswer:
    """Withdraws a call, unless its caller has been told to run it."""
    return await services.caller_calls.cancel(client, id)


@router.get("/calls/{id}")
async def get_call(services: ServicesDep, holder: _Holder, id: str) -> CallAnswer:
    """Shows a call, and never answers `run`."""
    return await services.caller_calls.look(holder, id)
