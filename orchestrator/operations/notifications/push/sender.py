"""Sends a task to the receiver of a push configuration.

The body is made at each attempt, so a delivery's row holds no content that would need erasing.
"""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace

import httpx
from sqlalchemy import update
from sqlalchemy.orm import undefer

from orchestrator.domain.errors import Conflict, Invalid
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Database, Tx
from orchestrator.operations.notifications.channels import Outcome
from orchestrator.operations.notifications.posting import post
from orchestrator.operations.notifications.push import states
from orchestrator.operations.notifications.push.configs import PushConfigs
from orchestrator.operations.notifications.push.tables import PushConfig
from orchestrator.operations.notifications.tables import Delivery

logger = logging.getLogger(__name__)

Render = Callable[[Tx, Run, str], Awaitable[str]]
"""Returns the body that tells of a run in a version of A2A."""


class PushSender:
    def __init__(
        self,
        database: Database,
        configs: PushConfigs,
        render: Render,
        http: httpx.AsyncClient,
        public_http: httpx.AsyncClient,
    ):
        self._database = database
        self._configs = configs
        self._render = render
        self._http = http
        self._public_http = public_http

    async def send(self, delivery: Delivery) -> Outcome | None:
        """Returns None if the configuration is gone, or the task has moved on."""
        async with self._database.reading() as tx:
            if (config := await tx.get(PushConfig, delivery.recipient)) is None:
                return None
            run = await tx.get_one(Run, config.run_id, options=[undefer(Run.output)])
            is_current = await states.state_of(tx, run) == config.told
            body = await self._render(tx, run, config.version) if is_current else None
        if body is None:
            # Receivers drop repeats by the delivery's id, so a new state needs a new delivery.
            async with self._database.transaction() as tx:
                this = update(PushConfig).filter_by(key=config.key, delivery_id=delivery.id)
                await tx.execute(this.values(seen=None, told=None, ended_at=None))
            return None
        outcome = await self._post(config, delivery, body)
        if outcome.error and not delivery.attempts:
            cause = outcome.status_code or outcome.error
            logger.warning("A push notification of the task %s failed: %s", run.id, cause)
        return outcome

    async def _post(self, config: PushConfig, delivery: Delivery, body: str) -> Outcome:
        try:
            receiver = self._configs.receiver_of(config)
            self._configs.rules.require_permitted(receiver.url)  # the list may have changed
        except (Conflict, Invalid) as problem:
            return Outcome(error=problem.code)
        http = self._http if self._configs.rules.is_listed(receiver.url) else self._public_http
        headers = receiver.headers | {"content-type": "application/json", "webhook-id": delivery.id}
        outcome = await post(http, receiver.url, headers, body)
        if outcome.error or httpx.codes.is_success(outcome.status_code or 0):
            return outcome
        return replace(outcome, error="refused")
