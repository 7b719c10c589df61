"""Makes one attempt at a webhook delivery, and schedules the next."""

import random
from collections import Counter
from datetime import timedelta
from http import HTTPStatus

import httpx
from sqlalchemy import select, update

from orchestrator.domain.clock import now, seconds_until
from orchestrator.domain.errors import Conflict
from orchestrator.domain.temporal import ActivityResult, Wait
from orchestrator.infra.db.database import Database, Tx
from orchestrator.operations.notifications.deliveries import AT_ONCE
from orchestrator.operations.notifications.notices import TEST
from orchestrator.operations.notifications.posting import Answer, post
from orchestrator.operations.notifications.tables import Delivery, DeliveryStatus, Webhook
from orchestrator.operations.notifications.webhooks import Webhooks

_HOUR = 3600
_BACKOFF_SECONDS = (1, 5, 30, 120, 600, 1800, _HOUR, 2 * _HOUR, 4 * _HOUR, 8 * _HOUR, 8 * _HOUR)
_LONGEST_LIFE = timedelta(days=3)
"""A delivery is given up after this long, whatever Retry-After asks for."""
_ALL_AT_ONCE = 500
"""Half of a worker's activity slots, so that runs always have the rest."""


class WebhookSender:
    def __init__(self, database: Database, webhooks: Webhooks, http: httpx.AsyncClient):
        self._database = database
        self._webhooks = webhooks
        self._http = http
        self._underway: Counter[tuple[str, str]] = Counter()

    async def attempt(self, delivery_id: str) -> ActivityResult:
        query = select(Delivery, Webhook).join(Webhook).where(Delivery.id == delivery_id)
        async with self._database.reading() as tx:
            found = (await tx.execute(query)).first()
        if found is None:
            return ActivityResult()
        delivery, webhook = found
        if delivery.next_attempt_at is None or delivery.next_attempt_at > now():
            return _next_step(delivery)

        receiver = (webhook.tenant_id, webhook.id)
        if self._underway[receiver] >= AT_ONCE or self._underway.total() >= _ALL_AT_ONCE:
            # Many deliveries fall due after an outage. Waiting in Temporal takes no activity slot.
            return ActivityResult(Wait(seconds=random.uniform(1, 60)))
        is_wanted = webhook.gone_at is None or delivery.notice.type == TEST
        answer = await self._post(webhook, delivery) if is_wanted else None

        async with self._database.transaction() as tx:
            if answer:
                await _note_whether_gone(tx, webhook, answer)
            current = await tx.get(Delivery, delivery_id, with_for_update=True)
            if current is None:
                return ActivityResult()
            if current.status is DeliveryStatus.PENDING:
                _record(current, answer)
            return _next_step(current)

    async def _post(self, webhook: Webhook, delivery: Delivery) -> Answer:
        try:
            spec = self._webhooks.unsealed(webhook)
        except Conflict as problem:
            return Answer(error=problem.code)
        this = Counter([(webhook.tenant_id, webhook.id)])
        self._underway += this
        try:
            return await post(self._http, spec, delivery)
        finally:
            self._underway -= this


def _next_step(delivery: Delivery) -> ActivityResult:
    due = delivery.next_attempt_at
    return ActivityResult(Wait(seconds=max(seconds_until(due), 0)) if due else None)


async def _note_whether_gone(tx: Tx, webhook: Webhook, answer: Answer) -> None:
    is_gone = answer.status_code == HTTPStatus.GONE
    if is_gone or (webhook.gone_at and answer.is_success):
        # If the webhook has changed since, the response may have come from its old URL.
        unchanged = update(Webhook).filter_by(
            tenant_id=webhook.tenant_id, id=webhook.id, updated_at=webhook.updated_at
        )
        await tx.execute(unchanged.values(gone_at=now() if is_gone else None))


def _record(delivery: Delivery, answer: Answer | None) -> None:
    delivery.status, delivery.next_attempt_at = DeliveryStatus.FAILED, None
    if answer is None:
        delivery.last_error = "gone"
        return
    delivery.attempts += 1
    delivery.last_attempt_at = now()
    delivery.last_status_code, delivery.last_error = answer.status_code, answer.error
    if answer.is_success:
        delivery.status = DeliveryStatus.DELIVERED
    elif seconds := _seconds_to_retry(delivery, answer):
        delivery.status = DeliveryStatus.PENDING
        delivery.next_attempt_at = now() + timedelta(seconds=seconds)


def _seconds_to_retry(delivery: Delivery, answer: Answer) -> float | None:
    is_final = answer.status_code == HTTPStatus.GONE or delivery.notice.type == TEST
    if is_final or delivery.attempts > len(_BACKOFF_SECONDS):
        return None
    backoff = _BACKOFF_SECONDS[delivery.attempts - 1] * random.uniform(0.9, 1.1)
    seconds = max(backoff, answer.retry_after)
    return seconds if seconds < seconds_until(delivery.created_at + _LONGEST_LIFE) else None
