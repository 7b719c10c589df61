"""Builds what sends A2A push notifications."""

from contextlib import AsyncExitStack

from orchestrator.engine.runs.tables import Run
from orchestrator.infra.clients.http import http_client
from orchestrator.infra.db.database import Tx
from orchestrator.operations.notifications.push.configs import PushConfigs
from orchestrator.operations.notifications.push.sender import PushSender
from orchestrator_cli.wiring.common import Common


async def open_push_sender(
    stack: AsyncExitStack, common: Common, configs: PushConfigs
) -> PushSender:
    async def render(tx: Tx, run: Run, version: str) -> str:
        from orchestrator.api.a2a import push, tasks  # Slow to load.

        task = await tasks.task_of(tx, common.artifacts, run, history=0)
        return push.notification(task, version)

    http = await stack.enter_async_context(http_client())
    public_http = await stack.enter_async_context(http_client(is_public_only=True))
    return PushSender(common.database, configs, render, http, public_http)
