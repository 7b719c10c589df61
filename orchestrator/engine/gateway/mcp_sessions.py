"""Stores each conversation's session with a stateful MCP server, for any worker to continue."""

import hashlib
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, exists, select, union, update
from sqlalchemy.dialects.postgresql import insert

from orchestrator.domain.calls import CallStatus
from orchestrator.domain.clock import now
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.gateway.admit import Admitted
from orchestrator.engine.gateway.tables import McpSession
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.clients.mcp import HttpServer, McpServer
from orchestrator.infra.clients.mcp.sessions import HttpSession, SessionLost
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.tables import new_id
from orchestrator.infra.keyring import Keyring
from orchestrator.registry.credentials.secrets import Secrets

CHECK_EVERY = timedelta(minutes=1)


def unseal(keyring: Keyring, sealed: bytes) -> tuple[str, HttpSession]:
    """Returns the server's URL as it was configured, and the session."""
    fields = keyring.unseal(sealed)
    return fields["url"], HttpSession.model_validate(fields["session"])


def is_same_account(keyring: Keyring, sealed: bytes, secrets: Secrets) -> bool:
    """A session may hold a login, so it must not go on under another account's credentials.

    A provider does not say whose account a consent is for, so each one may be another's.
    """
    return bool(keyring.unseal(sealed).get("sources", secrets.sources) == secrets.sources)


async def erase(tx: Tx, *which: ColumnElement[bool]) -> None:
    """No call can continue these. `SessionUpkeep` ends them at their servers, and deletes them."""
    await tx.execute(update(McpSession).where(*which).values(key=None, check_at=now()))


class StoredConversation:
    """The `Conversation` of one call. It runs no SQL for a stateless server."""

    def __init__(
        self,
        database: Database,
        keyring: Keyring,
        admitted: Admitted,
        sent_to: McpServer,
        secrets: Secrets,
    ):
        self._database = database
        self._keyring = keyring
        run = self._run = admitted.run
        self._call = admitted.call
        self._server_name = admitted.tool.server_name
        self._configured = admitted.snapshot.servers[self._server_name]
        self._sent_to = sent_to
        self._secrets = secrets
        self._refuses = False
        self._snapshot = admitted.snapshot
        self.id, self.run_began_at = run.conversation, run.created_at
        self.user = f"{run.tenant_id}/{run.owner_id}/{admitted.account_created_at}/{run.user_id}"
        self.state_is_gone = False
        """Whether the agent must be told that earlier calls' state is gone."""

    async def has_called_before(self) -> bool:
        run, tools = self._run, self._snapshot.tools_by_server.get(self._server_name, {})
        related = union(
            *queries.ids_in_tree(run.root_run_id),
            select(Run.id).filter_by(tenant_id=run.tenant_id, session_id=run.session_id),
        )
        earlier = exists().where(
            Call.run_id.in_(related),
            (Call.run_id != run.id) | (Call.segment < self._call.segment),
            Call.tool_name.in_([tool.key for tool in tools.values()]),
            Call.status == CallStatus.SETTLED,
            Call.attempt > 0,
        )
        async with self._database.reading() as tx:
            return bool(await tx.scalar(select(earlier)))

    async def load(self) -> HttpSession | None:
        async with self._database.reading() as tx:
            row = await tx.scalar(select(McpSession).where(self._is_ours))
        if row and row.secrets and row.run_id != self._run.id:
            # Upkeep may end it at this moment, unless this comes first.
            async with self._database.transaction() as tx:
                use = update(McpSession).where(self._is_ours).returning(McpSession)
                row = await tx.scalar(use.values(run_id=self._run.id, used_at=now()))
        if row is None:
            return None
        if row.lost_at:
            self.note_loss(row.lost_at)
        if row.secrets is None:
            if row.lost_at is None:
                self.note_loss(None)
            return None
        url, session = unseal(self._keyring, row.secrets)
        if url == self._url and is_same_account(self._keyring, row.secrets, self._secrets):
            return session
        await self.drop(session)
        return None

    async def add(self, session: HttpSession) -> HttpSession:
        fresh = {
            "run_id": self._run.id,
            "secrets": self._seal(session),
            "used_at": now(),
            "check_at": now() + CHECK_EVERY,
        }
        names = {"tenant_id": self._run.tenant_id, "server_name": self._server_name}
        statement = insert(McpSession).values(id=new_id(), key=self._key, **names, **fresh)
        async with self._database.transaction() as tx:
            await tx.execute(
                statement.on_conflict_do_update(
                    index_elements=["key"], set_=fresh, where=McpSession.secrets.is_(None)
                )
            )
            sealed = await tx.scalar(select(McpSession.secrets).where(self._is_ours))
        if sealed and is_same_account(self._keyring, sealed, self._secrets):
            return unseal(self._keyring, sealed)[1]
        return session

    async def update(self, session: HttpSession) -> None:
        async with self._database.transaction() as tx:
            if row := await self._lock_if_current(tx, session):
                row.secrets = self._seal(session)

    async def drop(self, session: HttpSession) -> None:
        async with self._database.transaction() as tx:
            if row := await self._lock_if_current(tx, session):
                row.secrets = row.check_at = None
                if session.has_state:
                    row.lost_at = now()
                elif row.lost_at is None:
                    await tx.delete(row)
        if session.has_state:
            self.note_loss(now())

    def note_loss(self, noticed_at: datetime | None) -> None:
        if noticed_at is None:
            self.state_is_gone = True
        elif self._call.created_at <= noticed_at:
            self.state_is_gone, self._refuses = True, not self._call.read_only

    def require_intact(self) -> None:
        if self._refuses:
            raise SessionLost("the session with the server was lost")

    async def _lock_if_current(self, tx: Tx, session: HttpSession) -> McpSession | None:
        row = await tx.scalar(select(McpSession).where(self._is_ours).with_for_update())
        is_current = row and row.secrets and unseal(self._keyring, row.secrets)[1].id == session.id
        return row if is_current else None

    def _seal(self, session: HttpSession) -> bytes | None:
        return self._keyring.seal(
            {"url": self._url, "session": session.model_dump(), "sources": self._secrets.sources}
        )

    @property
    def _url(self) -> str:
        return self._configured.url if isinstance(self._configured, HttpServer) else ""

    @property
    def _key(self) -> str:
        # Agents may have different credentials, and none may borrow another's through a session.
        agent = self._run.agent_id if self._sent_to != self._configured else None
        whose = (self.user, self.id, self._server_name, agent)
        return hashlib.sha256(repr(whose).encode()).hexdigest()

    @property
    def _is_ours(self) -> ColumnElement[bool]:
        return McpSession.key == self._key
