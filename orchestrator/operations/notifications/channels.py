"""The base class of the resources that reach people, such as a mail server.

A channel only sends. `planner.py` decides who is told and when, the same way for all of them.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, TypeVar

from orchestrator.engine.surfaces.tables import Surface
from orchestrator.identity.tables import User
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource
from orchestrator.operations.audit_positions import start_at_head
from orchestrator.operations.notifications.tables import ChannelRow, ChannelSpec, Reason

S = TypeVar("S", bound=ChannelSpec)
R = TypeVar("R", bound=ChannelRow)


@dataclass(frozen=True)
class Message:
    reason: Reason
    surface: Surface
    link: str
    may_answer: bool
    """Whether the surface waits for this recipient. Always false for a place."""


@dataclass(frozen=True)
class Batch:
    """What one delivery tells one recipient: a user, or a place that several people read."""

    id: str
    """The same on every attempt."""
    created_at: datetime
    user: User | None
    place: str | None
    messages: list[Message]
    """The soonest to expire comes first. A test has none."""


@dataclass(frozen=True)
class Outcome:
    """The result of one attempt. Without arguments, it was sent."""

    status_code: int | None = None
    error: str | None = None
    """An error code, because an exception's message may quote a secret."""
    retry_after: float = 0
    is_final: bool = False
    """Whether trying again cannot help."""


class Channel(Resource[S, R], ABC):
    affects_decisions = False
    batch_size: ClassVar[int] = 1
    """The most messages in one delivery."""
    follows_changes: ClassVar[bool] = False
    """Whether those who were told get `Reason.CHANGED`, so that their message can be updated."""
    how_to_reach: ClassVar[str] = "Choose another `userId`."
    """The remedy for a user who is not reachable."""

    @abstractmethod
    async def send(self, row: R, batch: Batch) -> Outcome:
        """Makes one attempt, outside any transaction. After a crash it may be called again."""

    async def reachable(self, tx: Tx, row: R, users: list[User]) -> list[User]:
        """Returns those of the users whom this channel can reach."""
        return users

    def places(self, row: R) -> list[str]:
        """Returns the shared places that are told of every surface."""
        return []

    def pause_seconds(self, row: R) -> float:
        """Returns the least time between two deliveries to one recipient."""
        return 0

    async def saving(self, change: Change, row: R, before: S | None) -> str | None:
        if before is None:
            await start_at_head(change.tx, row)
        return None

    def key_of(self, row: R) -> str:
        """Names the row in other tables. Unlike its id, this is not reused after a deletion."""
        return f"{self.name}:{row.seq}"


AnyChannel = Channel[Any, Any]
