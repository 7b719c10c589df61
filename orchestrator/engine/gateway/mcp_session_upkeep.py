"""Keeps conversations' MCP sessions alive while they are needed, and then ends them."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from functools import partial

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Update,
    any_,
    delete,
    exists,
    func,
    literal,
    select,
    update,
)

from orchestrator.domain.calls import NotSent
from orchestrator.domain.clock import now
from orchestrator.domain.errors import Problem
from orchestrator.engine.gateway.mcp_sessions import CHECK_EVERY, is_same_account, unseal
from orchestrator.engine.gateway.tables import McpSession
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.clients.mcp import HttpServer, McpClients, McpServer
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.keyring import Keyring
from orchestrator.registry.credentials.errors import NoCredential, VaultUnavailable
from orchestrator.registry.credentials.resolver import CredentialResolver
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.registry.tools.http.mcp_auth import call_with_credentials
from orchestrator.registry.tools.http.tokens import TokenRefused, Tokens
from orchestrator.registry.tools.resources import Servers

KEPT_BETWEEN_RUNS = timedelta(minutes=30)
MAX_IDLE_SESSIONS = 200
"""For each server of a tenant. Past it, those that were used longest ago are ended."""
_BATCH = 50


class SessionUpkeep:
    def __init__(
        self,
        database: Database,
        keyring: Keyring,
        clients: McpClients,
        servers: Servers,
        credential_resolver: CredentialResolver,
        tokens: Tokens,
    ):
        self._database = database
        self._keyring = keyring
        self._clients = clients
        self._servers = servers
        self._credential_resolver = credential_resolver
        self._tokens = tokens

    async def keep_connections(self) -> None:
        """Keeps the stdio processes and event streams of this process that live runs have used."""
        if conversations := self._clients.conversations():
            async with self._database.reading() as tx:
                self._clients.keep(await _live_among(tx, conversations))

    async def check_stored(self) -> None:
        while await self._check_batch() == _BATCH:
            pass

    async def _check_batch(self) -> int:
        is_due = McpSession.check_at <= now()
        async with self._database.reading() as tx:
            if not await tx.scalar(select(exists().where(is_due))):
                return 0
        async with self._database.transaction() as tx:
            due = select(McpSession).where(is_due).limit(_BATCH).with_for_update(skip_locked=True)
            rows = list(await tx.scalars(due))
            users = await tx.scalars(select(Run).where(Run.id.in_([row.run_id for row in rows])))
            runs = {run.id: run for run in users}
            live = await _live_among(tx, [run.conversation for run in runs.values()])
            surplus = await _surplus(tx)
            tenants = {row.tenant_id for row in rows}
            servers = {tenant: await self._servers.addresses(tx, tenant) for tenant in tenants}
            visits, erased = [], [row.id for row in rows if row.key is None]
            for row in rows:
                run, sealed = runs[row.run_id], row.secrets
                is_unused = row.id in surplus or row.used_at < now() - KEPT_BETWEEN_RUNS
                ends = row.key is None or (is_unused and run.conversation not in live)
                if row.key is not None:
                    await tx.execute(_after_check(row.id, ends, run.conversation in live))
                server = servers[row.tenant_id].get(row.server_name)
                if sealed and isinstance(server, HttpServer):
                    visits.append(partial(self._visit, run, server, sealed, ends))
            await tx.execute(delete(McpSession).where(McpSession.id.in_(erased)))
        await asyncio.gather(*(visit() for visit in visits))
        return len(rows)

    async def _visit(self, run: Run, server: HttpServer, sealed: bytes, ends: bool) -> None:
        """A failure is left for the next call to find. Servers also expire sessions themselves."""
        with suppress(NotSent, Problem, NoCredential, VaultUnavailable, TokenRefused):
            url, session = unseal(self._keyring, sealed)
            if url == server.url:
                action = self._clients.end_session if ends else self._clients.ping_session
                secrets = Secrets(self._credential_resolver, run)

                async def use(sent_to: McpServer) -> None:
                    if is_same_account(self._keyring, sealed, secrets):
                        await action(session, sent_to)

                await call_with_credentials(server, self._tokens, run, secrets, use)


def _after_check(row_id: str, ends: bool, is_live: bool) -> Update:
    change = update(McpSession).where(McpSession.id == row_id)
    if ends:
        # The row stays, so that the conversation is told if it comes back.
        return change.values(secrets=None, check_at=None, lost_at=None)
    change = change.values(check_at=now() + CHECK_EVERY)
    return change.values(used_at=now()) if is_live else change


async def _live_among(tx: Tx, conversations: Collection[int]) -> set[int]:
    among = Run.conversation == any_(literal(list(conversations), ARRAY(BigInteger)))
    return set(await tx.scalars(select(Run.conversation).where(among, Run.finished_at.is_(None))))


async def _surplus(tx: Tx) -> set[str]:
    place = func.row_number().over(
        partition_by=(McpSession.tenant_id, McpSession.server_name),
        order_by=McpSession.used_at.desc(),
    )
    open_ones = select(McpSession.id, place.label("place")).where(McpSession.check_at.is_not(None))
    ranked = open_ones.subquery()
    return set(await tx.scalars(select(ranked.c.id).where(ranked.c.place > MAX_IDLE_SESSIONS)))
