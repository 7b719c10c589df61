"""The address to which Slack sends signed requests. Their signature takes the place of a token."""

import json
from urllib.parse import parse_qs

from fastapi import APIRouter, BackgroundTasks, Request, Response

from orchestrator.api import bodies
from orchestrator.api.services import ServicesDep
from orchestrator.domain.errors import Invalid, Unauthenticated
from orchestrator.operations.notifications.slack.tables import SlackApp

_MAX_BODY_BYTES = 256 * 1024

router = APIRouter(include_in_schema=False)


@router.post("/slack/{tenant_id}/{id}")
async def receive_interaction(
    services: ServicesDep, request: Request, afterwards: BackgroundTasks, tenant_id: str, id: str
) -> Response:
    body, presses = await bodies.read(request, _MAX_BODY_BYTES), services.slack_presses
    async with services.database.reading() as tx:
        app = None if "\0" in tenant_id + id else await tx.get(SlackApp, (tenant_id, id))
    timestamp = request.headers.get("x-slack-request-timestamp", "")[:15]
    signature = request.headers.get("x-slack-signature", "")
    if app is None or not presses.is_signed(app, body, timestamp, signature):
        raise Unauthenticated(
            "The signature is wrong or over 5 minutes old. Check the address, the Slack app's "
            "`signingSecret` and this server's clock.",
            code="invalid_signature",
        )
    try:
        # Slack checks the certificate with a request that has no payload.
        payload = json.loads(parse_qs(body.decode()).get("payload", ["null"])[0])
    except (ValueError, RecursionError):
        raise Invalid("`payload` is not JSON.", code="invalid_json") from None
    if refusal := await presses.handle(app, payload):
        afterwards.add_task(presses.explain, refusal)
    return Response()
