"""Runs the API, a worker or both, until a stop signal arrives."""

import asyncio
import gc
import logging
import signal
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import uvicorn
from fastapi import FastAPI

from orchestrator.api.app import api_app, health_app
from orchestrator.api.http_protocol import LimitedHeadProtocol
from orchestrator.identity import sign_ins
from orchestrator.identity.tenants import ensure_first_admin
from orchestrator.infra.clients import http
from orchestrator.infra.clients.mcp import McpConfig, load_mcp_config
from orchestrator.infra.db import schema
from orchestrator.infra.db.database import is_outage
from orchestrator.infra.keyring import Keyring
from orchestrator.operations.telemetry.observer import observing
from orchestrator.registry.credentials.resolver import ExternalSources
from orchestrator.registry.credentials.rotation import reseal_all
from orchestrator.registry.credentials.vault import Vault
from orchestrator_cli import connections
from orchestrator_cli.settings import Settings, StartupError, listed
from orchestrator_cli.wiring.jobs import Job
from orchestrator_cli.wiring.system import open_system

logger = logging.getLogger("orchestrator")

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Parts:
    api: bool = False
    worker: bool = False
    migrates: bool = False
    greets: bool = False


def declared_servers(settings: Settings) -> McpConfig:
    try:
        return load_mcp_config(settings.mcp_config) if settings.mcp_config else McpConfig()
    except ValueError as error:
        raise StartupError(f"ORCHESTRATOR_MCP_CONFIG: {error}") from None


def outside_credentials(settings: Settings) -> ExternalSources:
    variables = settings.credential_env.replace(",", " ").split()
    if settings.vault_url is None:
        return ExternalSources(variables=variables)
    token = settings.required("vault_token", "the output of `vault token create -field=token`")
    return ExternalSources(
        Vault(settings.vault_url, token, settings.vault_mount.strip("/")), variables
    )


async def run(
    settings: Settings,
    parts: Parts,
    listener: socket.socket | None,
    on_ready: Callable[[str | None, str | None], None],
    failure: Callable[[], str | None] = lambda: None,
) -> None:
    """`on_ready` gets the administrator's token if one was just generated, and with
    `parts.greets` a link that signs them in."""
    secret_key = settings.required("secret_key", "the output of `openssl rand -hex 32`")
    keyring = Keyring(secret_key, listed(settings.old_secret_keys))
    servers = declared_servers(settings)
    for name, problem in servers.problems.items():
        logger.warning("The MCP server %r cannot work. %s: %s", name, settings.mcp_config, problem)
    http.set_address_rules(settings.address_rules)
    outside = outside_credentials(settings)
    async with AsyncExitStack() as stack:
        stack.enter_context(observing())
        database = await stack.enter_async_context(connections.postgres(settings))
        await (schema.migrate if parts.migrates else schema.require_current)(database)
        if keyring.is_rotating:
            await reseal_all(database, keyring)
        temporal = await connections.temporal(settings)
        public_url = (settings.public_url or "http://127.0.0.1:4000").rstrip("/")
        system = await stack.enter_async_context(
            open_system(database, temporal, keyring, outside, servers, public_url, settings)
        )
        await system.prepare()
        services, generated, link = system.services, None, None
        if parts.api:
            token = settings.admin_token and settings.admin_token.get_secret_value()
            generated = await ensure_first_admin(services.configuration, token or None)
            if parts.greets and token:
                async with database.transaction() as tx:
                    link = await sign_ins.link(tx, token, public_url)
        if parts.worker:
            services.notifications.show_as_worker(temporal.identity)
        jobs = [job for job in system.jobs if parts.worker or not job.workers_only]
        if outside.vault:
            client = await stack.enter_async_context(http.http_client())
            jobs.append(Job(0, partial(outside.vault.keep_token_alive, client)))
        await stack.enter_async_context(_repeating(jobs))
        with suppress(TimeoutError):  # after that, /readyz and the log report the problem
            await asyncio.wait_for(services.notifications.listening.wait(), database.probe_seconds)
        if parts.worker:
            await stack.enter_async_context(system.worker())
        if listener:
            scraper = settings.metrics_token and settings.metrics_token.get_secret_value()
            app = (api_app if parts.api else health_app)(services, scraper or None)
            await stack.enter_async_context(_serving(app, listener))
            stack.callback(services.notifications.release_readers)

        stop = asyncio.Event()
        for number in STOP_SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        gc.freeze()  # otherwise every full collection scans all imported objects
        on_ready(generated, link)
        stopped = asyncio.create_task(stop.wait())
        while not (await asyncio.wait([stopped], timeout=1))[0]:
            if cause := failure():
                raise StartupError(cause)


@asynccontextmanager
async def _repeating(jobs: list[Job]) -> AsyncIterator[None]:
    async def repeat(job: Job) -> None:
        while True:
            try:
                await job.work()
            except Exception as error:
                if not is_outage(error) and not connections.is_temporal_outage(error):
                    logger.exception("A background job failed, and will run again")
            await asyncio.sleep(job.every_seconds)

    tasks = [asyncio.create_task(repeat(job)) for job in jobs]
    try:
        yield
    finally:
        # Cancel them together: each one that waits on a silent connection takes seconds.
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """`run` handles the signals, so that it controls the order of shutdown."""
        yield


@asynccontextmanager
async def _serving(app: FastAPI, listener: socket.socket) -> AsyncIterator[None]:
    """The socket is listening already, so no early request is refused."""
    config = uvicorn.Config(
        app,
        http=LimitedHeadProtocol,
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
