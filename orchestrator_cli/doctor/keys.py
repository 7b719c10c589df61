"""Checks that the secret key opens what is stored, and that Vault answers."""

from collections import Counter

import httpx
from sqlalchemy import select

from orchestrator.domain.errors import Conflict
from orchestrator.domain.principals import DEFAULT_TENANT
from orchestrator.identity.tables import Tenant
from orchestrator.infra.audit.checkpoints import CHECKPOINT_KIND
from orchestrator.infra.audit.tables import AuditCheckpoint
from orchestrator.infra.db.database import Database
from orchestrator.infra.keyring import Keyring
from orchestrator.registry.credentials.rotation import sealed_columns
from orchestrator.registry.credentials.vault import Vault
from orchestrator_cli.doctor.findings import Verdict, counted, ok, some_of, wrong

MAX_SECRETS_IN_A_TABLE = 5000

_REMEDY = (
    "Set ORCHESTRATOR_SECRET_KEY to the key that this deployment had. If you changed it, add the "
    "earlier one to ORCHESTRATOR_OLD_SECRET_KEYS."
)


async def secret_key(database: Database, keyring: Keyring) -> Verdict:
    total, unreadable = 0, Counter[str]()
    async with database.reading() as tx:
        for column in sealed_columns():
            query = select(column).where(column.is_not(None)).limit(MAX_SECRETS_IN_A_TABLE)
            for sealed in await tx.scalars(query):
                total += 1
                try:
                    keyring.unseal(sealed)
                except Conflict:
                    unreadable[column.table.name] += 1
        its = select(AuditCheckpoint.signature).where(AuditCheckpoint.tenant_id == Tenant.id)
        first, last = (
            its.order_by(order).limit(1).scalar_subquery()
            for order in (AuditCheckpoint.position, AuditCheckpoint.position.desc())
        )
        trails = (await tx.execute(select(Tenant.id, first, last).order_by(Tenant.id))).all()
    unverified = [
        tenant_id
        for tenant_id, *signatures in trails
        if not all(
            keyring.signed_claims(signature, kind=CHECKPOINT_KIND, lasting=True)
            for signature in filter(None, signatures)
        )
    ]
    faults = []
    if unreadable:
        places = ", ".join(f"{n:,} in {table}" for table, n in sorted(unreadable.items()))
        faults.append(f"Stored secrets do not open with it: {places}.")
    if unverified:
        faults.append(f"Another key signed the audit trail of: {some_of(unverified)}.")
    if faults:
        return wrong(" ".join(faults), _REMEDY)
    signed = counted(sum(bool(signature) for _, signature, _ in trails), "audit trail")
    return ok(f"It opens {counted(total, 'stored secret')}, and verifies {signed}.")


async def vault(vault: Vault, http: httpx.AsyncClient) -> Verdict:
    """A missing secret is an answer too: it takes a valid token and the right mount."""
    await vault.read(http, DEFAULT_TENANT, "doctor")
    return ok("It answers, and accepts the token.")
