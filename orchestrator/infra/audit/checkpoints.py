"""Signs and verifies checkpoints of the audit chain.

A checkpoint is a signed statement of the chain's head. It is the only thing in the database that
can be verified without trusting the database.
"""

from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select

from orchestrator.domain.errors import Conflict
from orchestrator.domain.model import Model
from orchestrator.infra.audit.hashing import GENESIS
from orchestrator.infra.audit.tables import AuditCheckpoint, AuditLink
from orchestrator.infra.db.database import Tx
from orchestrator.infra.keyring import Keyring

CHECKPOINT_KIND = "audit-checkpoint+jwt"


class ChainBroken(Conflict):
    default_code = "chain_broken"

    def __init__(self, finding: str):
        super().__init__(
            f"The audit chain is broken: {finding}. Find out who changed the database, "
            "and restore the audit tables from a backup."
        )


class Checkpoint(Model):
    """A chain's signed head. `latest_at` and `disorder` prove where a time range lies in it."""

    tenant_id: str
    position: int = 0
    hash: str = GENESIS
    sealed_at: datetime | None = None
    latest_at: datetime = datetime.min.replace(tzinfo=UTC)
    """The latest time of any event up to this position."""
    disorder: timedelta = timedelta()
    """The most by which an event up to this position is older than one before it in the chain."""


class Checkpoints:
    def __init__(self, keyring: Keyring):
        self._keyring = keyring
        # A database restored to an earlier state is self-consistent, so remember the heads seen.
        self._witnessed: dict[str, Checkpoint] = {}

    def add(self, tx: Tx, checkpoint: Checkpoint) -> None:
        tx.add(
            AuditCheckpoint(
                tenant_id=checkpoint.tenant_id,
                position=checkpoint.position,
                hash=checkpoint.hash,
                latest_at=checkpoint.latest_at,
                signature=self._keyring.sign(checkpoint.dump(), kind=CHECKPOINT_KIND),
            )
        )
        tx.after_commit.append(lambda: self._witness(checkpoint))

    async def last(self, tx: Tx, tenant_id: str) -> Checkpoint:
        """Returns the last checkpoint. Raises ChainBroken unless the chain ends exactly there."""
        seen = self._witnessed.get(tenant_id)
        links = select(AuditLink.hash).where(AuditLink.tenant_id == tenant_id)
        if seen and seen.hash != await tx.scalar(links.where(AuditLink.position == seen.position)):
            raise ChainBroken(f"position {seen.position} is no longer what this process saw")
        signatures = select(AuditCheckpoint.signature).where(AuditCheckpoint.tenant_id == tenant_id)
        # One statement reads all three from the same snapshot.
        ends = select(
            signatures.order_by(AuditCheckpoint.position.desc()).limit(1).scalar_subquery(),
            links.order_by(AuditLink.position.desc()).limit(1).scalar_subquery(),
            links.with_only_columns(func.max(AuditLink.position)).scalar_subquery(),
        )
        signature, head, length = (await tx.execute(ends)).one()
        last = self._verify(tenant_id, signature)
        if (length or 0, head or GENESIS) != (last.position, last.hash):
            raise ChainBroken(f"it does not end at its last checkpoint, position {last.position}")
        if last.position:
            self._witness(last)
        return last

    async def before(self, tx: Tx, last: Checkpoint, moment: datetime) -> Checkpoint:
        """Returns a checkpoint up to which every event happened before `moment`."""
        signature = await tx.scalar(
            select(AuditCheckpoint.signature)
            .where(AuditCheckpoint.tenant_id == last.tenant_id, AuditCheckpoint.latest_at < moment)
            .where(AuditCheckpoint.position <= last.position)
            .order_by(AuditCheckpoint.latest_at.desc(), AuditCheckpoint.position.desc())
            .limit(1)
        )
        found = self._verify(last.tenant_id, signature)
        if found.latest_at >= moment:
            raise ChainBroken(f"the checkpoint at position {found.position} was changed")
        return found

    async def past(self, tx: Tx, last: Checkpoint, moment: datetime) -> Checkpoint:
        """Returns a checkpoint after which no event up to `last` happened before `moment`."""
        if last.latest_at - moment <= last.disorder:
            return last
        safe = moment + last.disorder
        signature = await tx.scalar(
            select(AuditCheckpoint.signature)
            .where(AuditCheckpoint.tenant_id == last.tenant_id, AuditCheckpoint.latest_at >= safe)
            .order_by(AuditCheckpoint.latest_at, AuditCheckpoint.position)
            .limit(1)
        )
        found = self._verify(last.tenant_id, signature)
        if found.latest_at < safe:
            raise ChainBroken(f"the checkpoint at position {found.position} was changed")
        return found

    def _verify(self, tenant_id: str, signature: str | None) -> Checkpoint:
        if signature is None:
            return Checkpoint(tenant_id=tenant_id)
        claims = self._keyring.signed_claims(signature, kind=CHECKPOINT_KIND, lasting=True)
        if claims is None or claims["tenantId"] != tenant_id:
            raise ChainBroken(
                "a checkpoint is forged, or was signed under another ORCHESTRATOR_SECRET_KEY "
                "(if so, add that key to ORCHESTRATOR_OLD_SECRET_KEYS)"
            )
        return Checkpoint.model_validate(claims)

    def _witness(self, checkpoint: Checkpoint) -> None:
        seen = self._witnessed.get(checkpoint.tenant_id)
        if seen is None or seen.position < checkpoint.position:
            self._witnessed[checkpoint.tenant_id] = checkpoint
