"""A run's statuses, outcome, limits and dry-run settings."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model

TokenLimit = Annotated[int, Field(ge=1, le=10**12)]
CostLimit = Annotated[float, Field(gt=0, le=10**9)]


class RunStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    AWAITING_INPUT = "awaiting_input"
    PAUSED = "paused"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def has_ended(self) -> bool:
        return self in (RunStatus.COMPLETED, RunStatus.FAILED, RunStatus.CANCELLED)


class Protocol(StrEnum):
    """How a run gets its segments."""

    AG_UI = "ag-ui"
    A2A = "a2a"
    CALL = "call"
    """The run is a single tool call, made through `/mcp`."""
    MANIFEST = "manifest"
    RECORD = "record"
    """The run never executed. It holds messages that were imported into its session."""


class Failure(Model):
    """Why a run or a call failed."""

    code: str
    message: str


class RunOutcome(Model):
    """The final status of a run, with its output or error."""

    status: RunStatus
    output: str | None = None
    output_is_json: bool = False
    error: Failure | None = None


class AgentOutage(Model):
    """The run's agent cannot be reached, and the run is waiting for it."""

    cause: str
    since: datetime
    until: datetime
    """The run fails if the agent is still down then."""
    retry_at: datetime
    attempts: int


class Limits(Model):
    max_steps: int = Field(
        50,
        ge=1,
        le=10_000,
        description="How many times one run may ask the agent for its next step.",
    )
    timeout_seconds: float = Field(
        1800,
        gt=0,
        le=86_400,
        description="How long the agent and its tools may work in one run. Waiting for a person "
        "does not count.",
    )
    max_tokens: TokenLimit | None = Field(
        None, description="How many tokens one run may use, its sub-agents included."
    )
    max_cost_usd: CostLimit | None = Field(
        None, description="How many dollars one run may cost, its sub-agents included."
    )
    max_delegation_depth: int = Field(
        5, ge=0, le=10, description="How many levels of sub-agents it may have."
    )
    retry_seconds: float = Field(
        120,
        ge=0,
        le=3600,
        description="How long a run waits for its agent or model when that cannot be reached.",
    )

    def capped_by(self, parent: "Limits", parent_worked_seconds: float) -> "Limits":
        """Caps a child's time and depth at what its parent has left.

        Tokens and cost are not capped here, because they are checked against each ancestor as they
        accrue.
        """
        seconds_left = max(parent.timeout_seconds - parent_worked_seconds, 0.001)
        return self.model_copy(
            update={
                "timeout_seconds": min(self.timeout_seconds, seconds_left),
                "max_delegation_depth": min(
                    self.max_delegation_depth, parent.max_delegation_depth - 1
                ),
            }
        )


class DryRun(Model):
    """The settings of a run in an evaluation, where no tool writes and nobody is asked.

    Child runs inherit them.
    """

    tool_results: JsonObject = {}
    """Canned results by tool name. `{"error": text}` stands for a failure."""
    approves: bool = True
    live_reads: bool = False
    """If true, reads and delegations really run, unless they need approval or have a canned result.
    """
