"""Receives presses over Socket Mode, for an orchestrator that Slack cannot reach.

Each worker keeps one connection for each app. Slack sends a press to any one of them.
"""

import asyncio
import json
import logging
import random
import time
from typing import TYPE_CHECKING

from sqlalchemy import select

from orchestrator.domain.clock import delay
from orchestrator.domain.errors import Conflict
from orchestrator.domain.json import JsonObject
from orchestrator.infra.clients.websocket import open_websocket
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.errors import is_outage
from orchestrator.infra.db.notifications import Notifications
from orchestrator.operations.notifications.slack.presses import Presses
from orchestrator.operations.notifications.slack.resources import CHANGED_TOPIC, SlackApps
from orchestrator.operations.notifications.slack.tables import SlackApp
from orchestrator.operations.notifications.slack.web_api import SlackError, WebApi

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

logger = logging.getLogger(__name__)

_RECHECK_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 60
_STABLE_SECONDS = 30


class SocketMode:
    def __init__(
        self,
        database: Database,
        notifications: Notifications,
        apps: SlackApps,
        api: WebApi,
        presses: Presses,
    ):
        self._database = database
        self._notifications = notifications
        self._apps = apps
        self._api = api
        self._presses = presses

    async def run(self) -> None:
        """Keeps the connections in line with the configuration, until it is cancelled."""
        tasks: dict[tuple[str, ...], asyncio.Task[None]] = {}
        try:
            with self._notifications.subscribe(CHANGED_TOPIC) as changes:
                while True:
                    wanted = await self._wanted()
                    for key in tasks.keys() - wanted.keys():
                        tasks.pop(key).cancel()
                    for key in wanted.keys() - tasks.keys():
                        tasks[key] = asyncio.create_task(self._stay_connected(wanted[key]))
                    await changes.wait(_RECHECK_SECONDS)
        finally:
            for task in tasks.values():
                task.cancel()
            await asyncio.gather(*tasks.values(), return_exceptions=True)

    async def _wanted(self) -> dict[tuple[str, ...], SlackApp]:
        """The key changes only if the connection must."""
        async with self._database.reading() as tx:
            apps = list(await tx.scalars(select(SlackApp)))
        wanted: dict[tuple[str, ...], SlackApp] = {}
        for app in apps:
            try:
                if token := self._apps.unsealed(app).app_token:
                    wanted[app.tenant_id, app.id, app.spec.api_url, token] = app
            except Conflict as problem:
                logger.warning("The Slack app %s cannot connect: %s", app.id, problem.code)
        return wanted

    async def _stay_connected(self, app: SlackApp) -> None:
        pause = 0.0
        # Presses are handled side by side, and outlive the connection that brought them.
        async with asyncio.TaskGroup() as presses:
            while True:
                began, asked = time.monotonic(), 0.0
                try:
                    await self._listen(app, presses)
                except Exception as error:
                    # A library's message may quote the address, which holds a ticket.
                    cause = error.code if isinstance(error, SlackError) else type(error).__name__
                    asked = error.retry_after if isinstance(error, SlackError) else 0
                    logger.warning("The Slack app %s is not connected: %s", app.id, cause)
                was_stable = time.monotonic() - began > _STABLE_SECONDS
                pause = 0 if was_stable else min(max(2 * pause, 1), _LONGEST_PAUSE_SECONDS)
                await asyncio.sleep(max(asked, delay(pause * random.uniform(0.5, 1))))

    async def _listen(self, app: SlackApp, presses: asyncio.TaskGroup) -> None:
        opened = await self._api.call(self._apps.unsealed(app), "apps.connections.open")
        async with await open_websocket(opened["url"]) as socket:
            async for frame in socket:
                envelope = json.loads(frame)
                if envelope.get("type") == "disconnect":
                    return
                if "envelope_id" in envelope:
                    presses.create_task(self._receive(app, socket, envelope))

    async def _receive(
        self, connected: SlackApp, socket: "ClientConnection", envelope: JsonObject
    ) -> None:
        from websockets.exceptions import ConnectionClosed

        try:
            async with self._database.reading() as tx:
                app = await tx.get(SlackApp, (connected.tenant_id, connected.id))
            refusal = await self._presses.handle(app, envelope.get("payload")) if app else None
            await socket.send(json.dumps({"envelope_id": envelope["envelope_id"]}))
            if refusal:
                await self._presses.explain(refusal)
        except Exception as error:
            # Without an acknowledgement, Slack shows the member that the press failed.
            if not is_outage(error) and not isinstance(error, ConnectionClosed):
                logger.exception("A press from the Slack app %s failed", connected.id)
