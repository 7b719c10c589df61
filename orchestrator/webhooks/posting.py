"""One signed request, and what came of it."""

import asyncio
import json
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime

import httpx
from standardwebhooks.webhooks import Webhook as Signer

from orchestrator.clients.guard import refusal_behind
from orchestrator.domain.clock import now, seconds_until
from orchestrator.webhooks import slack
from orchestrator.webhooks.tables import Delivery, WebhookSpec

ANSWER_SECONDS = 10


@dataclass(frozen=True)
class Answer:
    status_code: int | None = None
    error: str | None = None
    """A code, since an exception's text may quote the address."""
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
        # The answer's body is never read, so its size does not matter.
        async with (
            asyncio.timeout(ANSWER_SECONDS),
            http.stream("POST", to.url, content=body, headers=headers) as response,
        ):
            wait = _seconds(response.headers.get("retry-after", "0"))
            return Answer(response.status_code, retry_after=wait)
    except (TimeoutError, httpx.TimeoutException):
        return Answer(error="timeout")
    except httpx.ConnectError as error:
        return Answer(error="address_refused" if refusal_behind(error) else "unreachable")
    except (httpx.HTTPError, httpx.InvalidURL):
        return Answer(error="no_valid_answer")


def _seconds(retry_after: str) -> float:
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        moment = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return 0
    return seconds_until(moment.replace(tzinfo=moment.tzinfo or UTC))
