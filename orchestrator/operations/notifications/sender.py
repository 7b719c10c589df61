"""Makes one attempt at a delivery, and schedules the next."""

import json
import random
from collections import Counter
from datetime import timedelta
from http import HTTPStatus

import httpx
from sqlalchemy import select, update

from orchestrator.domain.clock import now, seconds_until
from orchestrator.domain.errors import Conflict
from orchestrator.domain.temporal import ActivityResult, Wait
from orchestrator.infra.clients.signing import signed_headers
from orchestrator.infra.db.database import Database, Tx
from orchestrator.operations.notifications.channel_sender import ChannelSender
from orchestrator.operations.notifications.channels import Outcome
from orchestrator.operations.notifications.deliveries import MAX_PER_WEBHOOK
from orchestrator.operations.notifications.notices import TASK_PUSH
from orchestrator.operations.notifications.posting import post
from orchestrator.operations.notifications.push.sender import PushSender
from orchestrator.operations.notifications.resources import Webhooks
from orchestrator.operations.notifications.slack import webhook_format
from orchestrator.operations.notifications.tables import (
    Delivery,
    DeliveryStatus,
    Webhook,
    WebhookSpec,
)

_HOUR = 3600
_BACKOFF_SECONDS = (1, 5, 30, 120, 600, 1800, _HOUR, 2 * _HOUR, 4 * _HOUR, 8 * _HOUR, 8 * _HOUR)
_GIVE_UP_AFTER = timedelta(days=3)
"""A delivery is given up after this long, whatever Retry-After asks for."""
_CHANNEL_BACKOFF_SECONDS = (1, 5, 30, 120, *[600] * 143)
"""About a day too, but with short waits, since the recipient's later messages wait behind it."""
_MAX_CONCURRENT = 500
"""Half of a worker's activity slots, so that runs always have the rest."""


class DeliverySender:
    def __init__(
        self,
        database: Database,
        webhooks: Webhooks,
        http: httpx.AsyncClient,
        channels: ChannelSender,
        pushes: PushSender,
    ):
        self._database = database
        self._webhooks = webhooks
        self._http = http
        self._channels = channels
        self._pushes = pushes
        self._in_flight: Counter[tuple[str, str | None, str | None]] = Counter()

    async def attempt(self, delivery_id: str) -> ActivityResult:
        query = select(Delivery, Webhook).outerjoin(Webhook).where(Delivery.id == delivery_id)
        async with self._database.reading() as tx:
            found = (await tx.execute(query)).first()
        if found is None:
            return ActivityResult()
        delivery, webhook = found
        if delivery.next_attempt_at is None or delivery.next_attempt_at > now():
            return _next_step(delivery)

        receiver = (delivery.tenant_id, delivery.webhook_id, delivery.channel)
        if (
            self._in_flight[receiver] >= MAX_PER_WEBHOOK
            or self._in_flight.total() >= _MAX_CONCURRENT
        ):
            # Many deliveries fall due after an outage. Waiting in Temporal takes no activity slot.
            return ActivityResult(Wait(seconds=random.uniform(1, 60)))
        self._in_flight += Counter([receiver])
        try:
            outcome = await self._send(webhook, delivery)
        finally:
            self._in_flight -= Counter([receiver])

        async with self._database.transaction() as tx:
            if webhook and outcome:
                await _update_gone_at(tx, webhook, outcome)
            current = await tx.get(Delivery, delivery_id, with_for_update=True)
            if current is None:
                return ActivityResult()
            if current.status is DeliveryStatus.PENDING:
                _record(current, outcome)
            return _next_step(current)

    async def _send(self, webhook: Webhook | None, delivery: Delivery) -> Outcome | None:
        if delivery.notice.type == TASK_PUSH:
            return await self._pushes.send(delivery)
        if webhook is None:
            return await self._channels.send(delivery)
        if webhook.gone_at and not delivery.is_test:
            return None
        try:
            spec = self._webhooks.unsealed(webhook)
        except Conflict as problem:
            return Outcome(error=problem.code)
        return await _post_signed(self._http, spec, delivery)


def _is_success(delivery: Delivery, outcome: Outcome) -> bool:
    return not outcome.error if delivery.channel else _is_2xx(outcome)


def _is_2xx(outcome: Outcome) -> bool:
    return httpx.codes.is_success(outcome.status_code or 0)


def _next_step(delivery: Delivery) -> ActivityResult:
    due = delivery.next_attempt_at
    return ActivityResult(Wait(seconds=max(seconds_until(due), 0)) if due else None)


async def _update_gone_at(tx: Tx, webhook: Webhook, outcome: Outcome) -> None:
    is_gone = outcome.status_code == HTTPStatus.GONE
    if is_gone or (webhook.gone_at and _is_2xx(outcome)):
        # If the webhook has changed since, the response may have come from its old URL.
        unchanged = update(Webhook).filter_by(
            tenant_id=webhook.tenant_id, id=webhook.id, updated_at=webhook.updated_at
        )
        await tx.execute(unchanged.values(gone_at=now() if is_gone else None))


def _record(delivery: Delivery, outcome: Outcome | None) -> None:
    delivery.status, delivery.next_attempt_at = DeliveryStatus.FAILED, None
    if outcome is None:
        if delivery.channel:
            delivery.status = DeliveryStatus.SKIPPED
        else:
            delivery.last_error = "gone"
        return
    delivery.attempts += 1
    delivery.last_attempt_at = now()
    delivery.last_status_code, delivery.last_error = outcome.status_code, outcome.error
    if _is_success(delivery, outcome):
        delivery.status = DeliveryStatus.DELIVERED
    elif seconds := _seconds_to_retry(delivery, outcome):
        delivery.status = DeliveryStatus.PENDING
        delivery.next_attempt_at = now() + timedelta(seconds=seconds)


def _seconds_to_retry(delivery: Delivery, outcome: Outcome) -> float | None:
    waits = _CHANNEL_BACKOFF_SECONDS if delivery.channel else _BACKOFF_SECONDS
    if outcome.is_final or delivery.is_test or delivery.attempts > len(waits):
        return None
    backoff = waits[delivery.attempts - 1] * random.uniform(0.9, 1.1)
    seconds = max(backoff, outcome.retry_after)
    return seconds if seconds < seconds_until(delivery.created_at + _GIVE_UP_AFTER) else None


async def _post_signed(http: httpx.AsyncClient, to: WebhookSpec, delivery: Delivery) -> Outcome:
    assert to.url
    assert to.secret
    notice = delivery.notice
    body = json.dumps(webhook_format.message(notice) if to.format == "slack" else notice.dump())
    headers = (to.headers or {}) | signed_headers(to.secret, delivery.id, body)
    return await post(http, to.url, headers, body)
