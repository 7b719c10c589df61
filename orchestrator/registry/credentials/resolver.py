"""Finds a credential by searching the tiers in order. The first tier that has it wins."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Protocol

import httpx
from sqlalchemy import select

from orchestrator.domain.principals import DEFAULT_TENANT
from orchestrator.identity.user_names import is_ambiguous
from orchestrator.infra.db.database import Database
from orchestrator.infra.keyring import Keyring
from orchestrator.registry.credentials.errors import NoCredential
from orchestrator.registry.credentials.tables import Credential, slot
from orchestrator.registry.credentials.vault import Vault


class Tier(IntEnum):
    VAULT = 0
    USER_BYOK = 1
    AGENT_OVERRIDE = 2
    TENANT_DEFAULT = 3
    ENVIRONMENT = 4


class CredentialScope(Protocol):
    """The tenant, agent and user that a call is made for. A run satisfies this protocol."""

    @property
    def tenant_id(self) -> str: ...
    @property
    def agent_id(self) -> str | None: ...
    @property
    def user_id(self) -> str | None: ...
    @property
    def owner_id(self) -> str | None: ...


@dataclass(frozen=True)
class StaticScope:
    """A credential scope for calls that have no run."""

    tenant_id: str
    agent_id: str | None = None
    user_id: str | None = None
    owner_id: str | None = None


@dataclass(frozen=True)
class ResolvedCredential:
    tier: Tier
    value: str = field(repr=False)


@dataclass(frozen=True)
class ExternalSources:
    """The two tiers that the operator configures: Vault and environment variables."""

    vault: Vault | None = None
    variables: Collection[str] = ()
    """Each entry is NAME for the default tenant, TENANT:NAME, or *:NAME for all tenants."""

    def variable(self, tenant_id: str, name: str) -> str | None:
        entries = [f"*:{name}", f"{tenant_id}:{name}", *[name] * (tenant_id == DEFAULT_TENANT)]
        allowed = any(entry in self.variables for entry in entries)
        return (os.environ.get(name, "").strip() or None) if allowed else None


class CredentialResolver:
    def __init__(
        self,
        database: Database,
        keyring: Keyring,
        http: httpx.AsyncClient,
        outside: ExternalSources,
    ):
        self._database = database
        self._keyring = keyring
        self._http = http
        self.outside = outside

    async def find(self, who: CredentialScope, key: str) -> ResolvedCredential | None:
        """Finds a credential. Nothing is cached, so changes apply at once on every worker."""
        vault = self.outside.vault
        if vault and (value := await vault.read(self._http, who.tenant_id, key)):
            return ResolvedCredential(Tier.VAULT, value)
        if stored := await self._stored(who, key):
            return stored
        value = self.outside.variable(who.tenant_id, key)
        return ResolvedCredential(Tier.ENVIRONMENT, value) if value else None

    async def _stored(self, who: CredentialScope, key: str) -> ResolvedCredential | None:
        slots = _slots(who, key)
        query = select(Credential).where(
            Credential.tenant_id == who.tenant_id, Credential.key.in_(slots)
        )
        async with self._database.reading() as tx:
            stored = {row.key: row for row in await tx.scalars(query)}
            rows = [stored[name] for name in slots if name in stored]
            if any(row.spec.locked for row in rows):
                rows = [row for row in rows if row.spec.user_id is None]
            # A row with no value only locks the name.
            row = next((row for row in rows if row.secrets), None)
            if row is None:
                return None
            name = None if row.spec.account_id else row.spec.user_id
            if name and await is_ambiguous(tx, who.tenant_id, name):
                raise NoCredential(
                    f"The credential {key!r} of {name!r} does not say which account's user that "
                    "is, and there are several. Delete it, and store it again with `accountId`."
                )
            return ResolvedCredential(slots[row.key], self._keyring.unseal(row.secrets)["value"])


def _slots(who: CredentialScope, key: str) -> dict[str, Tier]:
    """Returns the row keys to look for, in order of precedence."""
    slots = {
        slot(key, agent_id, who.user_id, account_id): Tier.USER_BYOK
        for agent_id in (who.agent_id, None)
        for account_id in (who.owner_id, None)
        if who.user_id
    }
    if who.agent_id:
        slots[slot(key, who.agent_id, None, None)] = Tier.AGENT_OVERRIDE
    return slots | {slot(key, None, None, None): Tier.TENANT_DEFAULT}
