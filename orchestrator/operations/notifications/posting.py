"""Sends one signed webhook request."""

import asyncio
import json
from dataclasses import dataclass

import httpx
from standardwebhooks.webhooks import Webhook as Signer

from orchestrator.domain.clock import now
from orchestrator.infra.clients.guard import refusal_behind
from orchestrator.infra.clients.retry_after import retry_after
from orchestrator.operations.notifications import slack
from orchestrator.operations.notifications.tables import Delivery, WebhookSpec

ANSWER_SECONDS = 10


@dataclass(frozen=True)
class Answer:
    status_code: int | None = None
    error: str | None = None
    """An error code, because an exception's message may quote the secret URL."""
    retry_after: float = 0

    @property
    def is_success(self) -> bool:
        return httpx.codes.is_success(self.status_code or 0)


async def post(http: httpx.AsyncClient, to: WebhookSpec, delivery: Delivery) -> Answer:
    assert to.url
    assert to.secret
    notice, moment = delivery.notice, now()
    body = json.dumps(slack.message(notice) if to.format == "slack" else notice.dump())
    headers = (to.headers or {}) | {
        "content-type": "application/json",
        "webhook-id": delivery.id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": Signer(to.secret).sign(delivery.id, moment, body),
    }
    try:
        # The response body is never read, so its size does not matter.
        async with (
            asyncio.timeout(ANSWER_SECONDS),
            http.stream("POST", to.url, content=body, headers=headers) as response,
        ):
            return Answer(response.status_code, retry_after=retry_after(response.headers))
    except (TimeoutError, httpx.TimeoutException):
        return Answer(error="timeout")
    except httpx.ConnectError as error:
        return Answer(error="address_refused" if refusal_behind(error) else "unreachable")
    except (httpx.HTTPError, httpx.InvalidURL):
        return Answer(error="no_valid_answer")
