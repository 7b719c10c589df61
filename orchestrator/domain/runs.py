"""What a run can be, and how far it may go."""

from enum import StrEnum

from pydantic import Field

from orchestrator.domain.model import Model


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


class Failure(Model):
    """Why a run or a call failed."""

    code: str
    message: str


class Limits(Model):
    max_steps: int = Field(50, ge=1, le=10_000)
    """How often the agent is asked for a segment in one run."""
    timeout_seconds: float = Field(1800, gt=0, le=86_400)
    """The time that the agent and its tools work. Waiting does not count."""
    max_tokens: int | None = Field(None, ge=1, le=10**12)
    max_delegation_depth: int = Field(5, ge=0, le=10)
