"""Runs the checks. Each starts as soon as those that it depends on have passed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from pydantic import SecretStr

from orchestrator.infra.clients import http
from orchestrator.infra.clients.mcp import McpClients, McpConfig
from orchestrator.infra.db.database import Database
from orchestrator.infra.keyring import Keyring
from orchestrator.registry.connections.access import ConnectionAccess
from orchestrator.registry.credentials.resolver import ExternalSources
from orchestrator.registry.tools.http.tokens import Tokens
from orchestrator.registry.tools.resources import Servers
from orchestrator_cli import process
from orchestrator_cli.doctor import (
    audit_streams,
    files,
    keys,
    local_serve,
    postgres,
    public_address,
    temporal,
)
from orchestrator_cli.doctor.agents import AgentChecks
from orchestrator_cli.doctor.credentials import SharedCredentials, hide
from orchestrator_cli.doctor.endpoints import Endpoints
from orchestrator_cli.doctor.findings import Finding, Report, wrong, wrong_from_message
from orchestrator_cli.doctor.servers import ServerChecks
from orchestrator_cli.embedded import EmbeddedError
from orchestrator_cli.settings import Settings, StartupError, from_environment, listed

_ORDER = (
    "settings",
    "MCP file",
    "database",
    "direct database",
    "writes",
    "migrations",
    "pgvector",
    "clock",
    "Temporal",
    "workers",
    "secret key",
    "Vault",
    "public address",
    "files",
    "audit streams",
    "configuration",
)
_NEED_TABLES = ("pgvector", "secret key", "files", "audit streams", "configuration")
_URL, _DIRECT_URL = "ORCHESTRATOR_DATABASE_URL", "ORCHESTRATOR_DATABASE_DIRECT_URL"
_ASK_POSTGRES = "Check PostgreSQL's load and locks, and the rights of its role."


@asynccontextmanager
async def run_checks(data_dir: Path, seconds: float) -> AsyncIterator[list[Finding]]:
    """Yields the findings before it closes its connections, which a silent server can delay."""
    report = Report(seconds)
    async with AsyncExitStack() as stack:
        try:
            settings = from_environment()
            local_serve.fill_in(settings, data_dir)
        except (StartupError, EmbeddedError) as error:
            report.add("settings", wrong(str(error), "Correct that, and check again."))
        else:
            await _Runner(settings, report, stack).run()
        rank = {name: number for number, name in enumerate(_ORDER)}
        yield sorted(
            report.findings.values(), key=lambda f: (rank.get(f.check, len(rank)), f.check)
        )


class _Runner:
    def __init__(self, settings: Settings, report: Report, stack: AsyncExitStack):
        self._settings, self._report, self._stack = settings, report, stack
        key = settings.secret_key and settings.secret_key.get_secret_value()
        self._keyring = Keyring(key, listed(settings.old_secret_keys)) if key else None
        self._temporal = temporal.TemporalChecks(settings)
        self._declared, self._outside = McpConfig(), ExternalSources()
        for name, value in settings:
            if isinstance(value, SecretStr) and not name.endswith("_url"):
                hide(report.scrubber, "", [value.get_secret_value(), *listed(value)])
        hide(report.scrubber, settings.public_url or "")

    async def run(self) -> None:
        settings, report = self._settings, self._report
        # The rules for outbound addresses are about agents and tools, and not about our own.
        to_ourselves = await self._stack.enter_async_context(http.http_client())
        http.set_address_rules(settings.address_rules)
        self._http = await self._stack.enter_async_context(http.http_client())
        self._read_sources()
        async with asyncio.TaskGroup() as group:
            database = group.create_task(self._connect())
            group.create_task(self._check_temporal(database))
            public = partial(public_address.check, settings.public_url, to_ourselves, self._keyring)
            group.create_task(report.check("public address", public, public_address.REMEDY))
            if vault := self._outside.vault:
                asks = partial(keys.vault, vault, self._http)
                group.create_task(report.check("Vault", asks, "Check ORCHESTRATOR_VAULT_URL."))
            if reached := await database:
                for name, work in (("writes", postgres.writable), ("clock", postgres.clock)):
                    group.create_task(report.check(name, partial(work, reached), _ASK_POSTGRES))
                group.create_task(self._check_stored(reached))
            else:
                report.skip("migrations", "clock", *_NEED_TABLES, until="database")
        if self._keyring is None:
            remedy = "Set ORCHESTRATOR_SECRET_KEY to the key of the API and the workers."
            report.add("secret key", wrong("It is not set.", remedy))

    def _read_sources(self) -> None:
        try:
            self._declared = process.declared_servers(self._settings)
        except StartupError as error:
            self._report.add("MCP file", wrong_from_message(error, "Correct the file."))
        try:
            self._outside = process.outside_credentials(self._settings)
        except StartupError as error:
            self._report.add("Vault", wrong("It has an address and no token.", str(error)))

    async def _connect(self) -> Database | None:
        settings, report = self._settings, self._report
        if settings.database_url is None:
            remedy = f"Set {_URL}, or start `orchestrator serve` and give its --data-dir."
            report.add("database", wrong("It has no address, and no `serve` runs here.", remedy))
            return None
        url, direct = settings.database_url.get_secret_value(), settings.database_direct_url
        direct_url = direct.get_secret_value() if direct else None
        # A statement outlasts the check, so that the check's own limit is what a silent one meets.
        database = Database(url, direct_url, report.seconds * 2)
        self._stack.push_async_callback(database.close)
        ways = [("database", database.connect, _URL)]
        ways += [("direct database", database.connect_directly, _DIRECT_URL)] if direct else []
        passed = await asyncio.gather(
            *(
                report.check(name, partial(postgres.reachable, way, it), postgres.remedy_for(it))
                for name, way, it in ways
            )
        )
        if passed[0] and not all(passed):
            database = Database(url, None, report.seconds * 2)
            self._stack.push_async_callback(database.close)
        return database if passed[0] else None

    async def _check_temporal(self, database: asyncio.Task[Database | None]) -> None:
        if await self._report.check("Temporal", self._temporal.reachable, temporal.REMEDY):
            workers = partial(self._temporal.workers, await database)
            await self._report.check("workers", workers, temporal.REMEDY)
        else:
            self._report.skip("workers", until="Temporal")

    async def _check_stored(self, database: Database) -> None:
        report = self._report
        if not await report.check(
            "migrations", partial(postgres.migrated, database), _ASK_POSTGRES
        ):
            report.skip(*_NEED_TABLES, until="migrations")
            return
        async with asyncio.TaskGroup() as group:
            has_it = partial(postgres.pgvector, database)
            group.create_task(report.check("pgvector", has_it, _ASK_POSTGRES))
            stored = partial(files.check, database, self._settings, report.seconds)
            group.create_task(report.check("files", stored, files.REMEDY))
            streams = partial(audit_streams.check, database)
            group.create_task(report.check("audit streams", streams, _ASK_POSTGRES))
            if self._keyring is None:
                report.skip("configuration", until="secret key")
                return
            opens = partial(keys.secret_key, database, self._keyring)
            group.create_task(report.check("secret key", opens, _ASK_POSTGRES))
            endpoints = await self._endpoints(database, self._keyring)
            if await report.check("configuration", endpoints.load, _ASK_POSTGRES):
                await endpoints.check_all(report)

    async def _endpoints(self, database: Database, keyring: Keyring) -> Endpoints:
        resolver = SharedCredentials(database, keyring, self._http, self._outside)
        public_url = (self._settings.public_url or "").rstrip("/")
        tokens = Tokens(self._http, ConnectionAccess(database, keyring, resolver, public_url))
        # A connection is not used twice, so it need not stay open.
        clients = await self._stack.enter_async_context(McpClients(idle_seconds=1))
        return Endpoints(
            database,
            resolver,
            Servers(keyring, self._declared),
            AgentChecks(self._http, keyring),
            ServerChecks(database, clients, tokens),
        )
