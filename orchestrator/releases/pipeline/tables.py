from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field
from sqlalchemy import Identity, Index
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.approvals import DAY
from orchestrator.domain.json import Json
from orchestrator.domain.model import Model, Name
from orchestrator.domain.temporal import ReleaseStage
from orchestrator.infra.db.tables import Table, Typed
from orchestrator.releases.evaluations.tables import agent_foreign_key

_Skippable = Literal["contract_check", "evaluation", "behavior_check", "sign_off", "canary"]


def _plain(name: Json) -> Json:
    plain = name.lower().replace("-", "_") if isinstance(name, str) else name
    return "evaluation" if plain == "eval" else plain


class Pipeline(Model):
    """An agent's `config.pipelineConfig`."""

    eval_suite_id: Name | None = Field(None, description="A dataset.")
    eval_threshold: float = Field(100, ge=0, le=100)
    sign_off: bool | Name = Field(False, description="True for administrators, or a policy's name.")
    canary_percent: float = Field(0, ge=0, le=100)
    canary_min_runs: int = Field(20, ge=1, le=100_000)
    canary_tolerance: float = Field(
        5, ge=0, le=100, description="By how many points its failure rate may pass the live one's."
    )
    canary_timeout_seconds: float = Field(DAY, gt=0, le=30 * DAY)
    auto_rollback_on_failure: bool = True
    skip_stages: list[Annotated[_Skippable, BeforeValidator(_plain)]] = Field([], max_length=10)


class ReleaseStatus(StrEnum):
    RUNNING = "running"
    HALTED = "halted"
    """A stage has failed, and a person is to resume or cancel it."""
    PROMOTED = "promoted"
    FAILED = "failed"
    ROLLED_BACK = "rolled_back"
    """It had traffic, as a canary or as the live version, and that was taken back."""
    CANCELLED = "cancelled"


class StageState(Model):
    name: ReleaseStage
    status: Literal["pending", "running", "passed", "failed", "skipped", "overridden"] = "pending"
    detail: str | None = None
    evaluation_ids: list[str] = []
    run_id: str | None = None
    """The run whose surface asks for approval."""
    started_at: datetime | None = None
    finished_at: datetime | None = None

    @property
    def is_cleared(self) -> bool:
        return self.status in ("passed", "skipped", "overridden")


class Provision(Model):
    """Something that a release created or changed for its version."""

    resource: str
    id: str
    created_at: datetime
    """Distinguishes it from a later resource with the same id."""
    changes: dict[str, tuple[Json, Json]] | None = None
    """Each field's value before and after. None if the release created it."""


class Release(Table):
    __tablename__ = "releases"
    __table_args__ = (
        agent_foreign_key(),
        Index(None, "tenant_id", "seq"),
        Index(None, "tenant_id", "agent_id", "seq"),
        Index(None, "tenant_id", "agent_id", unique=True, postgresql_where="finished_at is null"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    seq: Mapped[int] = mapped_column(Identity())
    tenant_id: Mapped[str]
    agent_id: Mapped[str]
    version: Mapped[int]
    from_version: Mapped[int]
    owner_id: Mapped[str]
    pipeline: Mapped[Pipeline] = mapped_column(Typed(Pipeline))
    dataset_id: Mapped[str | None]
    needs_administrator: Mapped[bool]
    """True if a developer is making a change that would need approval outside a release."""
    is_unvetted: Mapped[bool]
    """True if the release would need an administrator, were its agent to hold any rights."""
    provisions: Mapped[list[Provision]] = mapped_column(Typed(list[Provision]))
    """These are undone unless the release is promoted."""
    status: Mapped[ReleaseStatus]
    stages: Mapped[list[StageState]] = mapped_column(Typed(list[StageState]))
    created_at: Mapped[datetime]
    finished_at: Mapped[datetime | None]

    def stage(self, name: ReleaseStage) -> StageState:
        return next(stage for stage in self.stages if stage.name is name)

    def update(self, name: ReleaseStage, **fields: Json) -> None:
        self.stages = [s.model_copy(update=fields) if s.name is name else s for s in self.stages]
