"""The table of schedules."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, WrapValidator, model_validator
from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.json import JsonObject, compact
from orchestrator.domain.messages import UserInput, validate_run_input
from orchestrator.domain.model import Id, Model, Name
from orchestrator.domain.time_zones import validate_time_zone
from orchestrator.infra.db.tables import Typed
from orchestrator.infra.resources.resource import Spec
from orchestrator.infra.resources.tables import ResourceRow, refers_to
from orchestrator.operations.schedules import times

MAX_INPUT_CHARACTERS = 100_000
MAX_INTERVAL_SECONDS = 366 * 86_400


class ScheduleSpec(Spec):
    """A schedule starts an agent at set times."""

    name: Name = Field(description="A name for the schedule.")
    agent_id: Name = Field(description="The agent to start.")
    input: Annotated[UserInput | JsonObject, WrapValidator(validate_run_input)] = Field(
        description="The input of each run: text, content parts, or a manifest's typed input."
    )
    cron: Annotated[str, Field(max_length=500), AfterValidator(times.validate_cron)] | None = Field(
        None, description="Minute, hour, day of month, month and day of week, as in 0 9 * * 1-5."
    )
    every_seconds: int | None = Field(
        None, ge=1, le=MAX_INTERVAL_SECONDS, strict=True, description="In place of cron."
    )
    timezone: Annotated[str, Field(max_length=64), AfterValidator(validate_time_zone)] = Field(
        "UTC", description="The zone of cron, such as Europe/Berlin."
    )
    overlap: Literal["skip", "allow"] = Field(
        "skip", description="What to do when a time comes and an earlier run has not ended."
    )
    user_id: Id | None = Field(
        None, description="Whose runs these are. Only an administrator can name someone else."
    )
    paused: bool = Field(False, description="No runs start while it is paused.")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.cron is None) == (self.every_seconds is None):
            raise ValueError("give either `cron` or `everySeconds`")
        if len(compact(self.dump()["input"])) > MAX_INPUT_CHARACTERS:
            raise ValueError(f"`input` may have {MAX_INPUT_CHARACTERS:,} characters; shorten it")
        return self

    def next_time(self, after: datetime) -> datetime | None:
        if self.every_seconds:
            return times.next_multiple(self.every_seconds, after)
        return next(times.cron_times(self.cron or "", self.timezone, after), None)


class Skip(Model):
    """A time at which no run was started."""

    at: datetime
    code: str
    message: str


class Schedule(ResourceRow):
    """Its runs belong to its owner."""

    __tablename__ = "schedules"

    spec: Mapped[ScheduleSpec] = mapped_column(Typed(ScheduleSpec))
    agent_id: Mapped[str]
    every_seconds: Mapped[int | None]
    next_at: Mapped[datetime | None] = mapped_column(index=True)
    """Null while it is paused or erased, or its user is deleted."""
    handled_at: Mapped[datetime | None]
    """Each time up to this one has had its run, or was skipped."""
    last_run_id: Mapped[str | None]
    last_run_at: Mapped[datetime | None]
    last_skip: Mapped[Skip | None] = mapped_column(Typed(Skip))
    stopped_because: Mapped[str | None]
    """Only for display. Each firing checks the owner's access for itself."""
    is_personal: Mapped[bool]
    """Its user made it for themselves, and is no administrator."""
    is_erased: Mapped[bool] = mapped_column(default=False)

    @classmethod
    def constraints(cls) -> tuple[Any, ...]:
        return (refers_to("agents", "agent_id"), Index(None, "tenant_id", "owner_id"))
