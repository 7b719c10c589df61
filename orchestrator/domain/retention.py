"""Retention policies: how much of a conversation is kept, and for how long."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from orchestrator.domain.model import Model

_TEN_YEARS = 3653 * 86_400


class Erased(StrEnum):
    ALL_BUT_RESULT = "all_but_result"
    ALL = "all"


class Retention(Model):
    mode: Literal["session", "result", "none"] = Field(
        "session",
        description="What an idle session keeps: everything (session), each run's output and "
        "error (result), or no content (none).",
    )
    ttl_seconds: float | None = Field(
        None, gt=0, le=_TEN_YEARS, description="How long an idle session keeps anything."
    )
    grace_seconds: float = Field(
        60, gt=0, le=86_400, description="How long it keeps what the mode does not."
    )
    artifact_ttl_seconds: float | None = Field(
        None, gt=0, le=_TEN_YEARS, description="How long output files last, whatever the mode."
    )

    def steps(self) -> list[tuple[float, Erased]]:
        """Returns what to erase after how many idle seconds, earliest first."""
        steps = [(self.ttl_seconds, Erased.ALL)] if self.ttl_seconds else []
        if self.mode != "session":
            erased = Erased.ALL if self.mode == "none" else Erased.ALL_BUT_RESULT
            steps.append((self.grace_seconds, erased))
        return sorted(steps)
