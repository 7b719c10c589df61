from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import Field
from sqlalchemy import ForeignKeyConstraint, Identity, Index
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.client_tools import ClientTools
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model, Name, Prose
from orchestrator.infra.clients.models import ModelSpec
from orchestrator.infra.db.tables import Table, Typed, belongs_to
from orchestrator.infra.resources.resource import Spec
from orchestrator.infra.resources.tables import ResourceRow
from orchestrator.releases.evaluations.cases import Case, Expectations

MAX_CASES = 2000


class Terms(Model):
    """The settings that apply to all the cases of a dataset."""

    match: Literal["exact", "contains", "judge"] = Field(
        "exact", description="How a reply is compared with `expected`."
    )
    expect: Expectations = Field(
        Expectations(), description="Checks for the cases that do not give their own."
    )
    tool_results: JsonObject = Field(
        {}, description="What each tool returns, for the cases that do not say."
    )
    judge_model: ModelSpec | None = Field(None, description="The model that judges replies.")
    live_reads: bool = Field(True, description="Whether tools that only read run for real.")
    client_tools: ClientTools = Field(
        [], description="The tools that the agent's caller would offer."
    )


class DatasetSpec(Spec, Terms):
    """A dataset holds the cases on which an agent is evaluated."""

    name: Name = Field(description="The dataset's name.")
    description: Prose | None = Field(None, description="What the dataset covers.")
    cases: list[Case] = Field(
        min_length=1,
        max_length=MAX_CASES,
        description="Inputs, each with what is expected of the agent.",
    )


class Dataset(ResourceRow):
    __tablename__ = "datasets"

    spec: Mapped[DatasetSpec] = mapped_column(Typed(DatasetSpec))


class EvaluationStatus(StrEnum):
    RUNNING = "running"
    COMPLETED = "completed"
    CANCELLED = "cancelled"


def agent_foreign_key() -> ForeignKeyConstraint:
    """Deletes the row with its agent, so that whoever reuses the agent's id cannot read it."""
    own, agents = ["tenant_id", "agent_id"], ["agents.tenant_id", "agents.id"]
    return ForeignKeyConstraint(own, agents, ondelete="CASCADE")


class Evaluation(Table):
    __tablename__ = "evaluations"
    __table_args__ = (
        agent_foreign_key(),
        Index(None, "tenant_id", "seq"),
        Index(None, "tenant_id", "agent_id", "seq"),
        Index(None, "tenant_id", postgresql_where="status = 'running'"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    seq: Mapped[int] = mapped_column(Identity())
    tenant_id: Mapped[str]
    agent_id: Mapped[str]
    agent_version: Mapped[int]
    dataset_id: Mapped[str | None]
    """None for a release's contract check."""
    terms: Mapped[Terms] = mapped_column(Typed(Terms))
    owner_id: Mapped[str]
    release_id: Mapped[str | None]
    is_baseline: Mapped[bool]
    """True if a release ran the live version only to compare its own with it."""
    status: Mapped[EvaluationStatus]
    total: Mapped[int]
    passed: Mapped[int] = mapped_column(default=0)
    failed: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[datetime]
    finished_at: Mapped[datetime | None]

    @property
    def pass_rate(self) -> float:
        return 100 * self.passed / self.total


class Score(Model):
    scorer: str
    passed: bool
    detail: str | None = None
    judged_by: str | None = None
    """The model whose opinion this is."""


class Conduct(Model):
    """The names of the tools that a case's run asked for, at any depth."""

    called: list[str] = []
    denied: list[str] = []
    needed_approval: list[str] = []


class Result(Model):
    scores: list[Score]
    conduct: Conduct = Conduct()
    error_code: str | None = None
    cost_usd: float | None = None
    seconds: float = 0

    @property
    def passed(self) -> bool:
        return all(score.passed for score in self.scores)


class CaseRun(Table):
    """One case of an evaluation.

    It copies the case, so later edits to the dataset do not affect it.
    """

    __tablename__ = "evaluation_cases"

    evaluation_id: Mapped[str] = mapped_column(belongs_to("evaluations.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    case: Mapped[Case] = mapped_column(Typed(Case))
    run_id: Mapped[str]
    """Chosen before the run exists, so that a retry finds it."""
    from_run: Mapped[str | None]
    """A copy of the case's `from_run`, so that an erasure can find this row."""
    result: Mapped[Result | None] = mapped_column(Typed(Result))
