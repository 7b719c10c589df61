"""The rate limit type, shared by every resource that can have one."""

from typing import Annotated

from pydantic import Field

from orchestrator.domain.model import Model

MAX_CALLS = 1_000_000


class RateLimit(Model):
    """At most so many calls in any span of that length."""

    calls: Annotated[int, Field(ge=1, le=MAX_CALLS)] = Field(
        description="How many calls are allowed, over all users and runs."
    )
    per_seconds: Annotated[float, Field(ge=0.001, le=31 * 86_400)] = Field(
        description="The length of the span."
    )
