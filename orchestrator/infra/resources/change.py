"""The state of one transaction that changes a tenant's configuration."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeVar, cast

from pydantic import Field

from orchestrator.domain.json import Json
from orchestrator.domain.model import Model
from orchestrator.domain.principals import Principal
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.names import Names
from orchestrator.infra.resources.tables import ResourceRow

T = TypeVar("T")


class FieldChange(Model):
    path: list[str | int]
    before: Json = None
    after: Json = None
    """Both are masked. If they look the same, a secret changes."""


class ItemChange(Model):
    resource: str
    id: str
    index: int | None = Field(None, description="Its place in the request's list, if it is listed.")
    fields: list[FieldChange]


class Outcome(Model):
    resource: str
    id: str
    action: Literal["created", "updated", "approved", "deleted", "unchanged"]
    token: str | None = None
    """A newly created secret, which is shown only this once."""


class LookupNeeded(Exception):
    def __init__(self, key: str, fetch: Callable[[], Awaitable[Any]]):
        self.key = key
        self.fetch = fetch


class Preempted(Exception):
    """Rolls back a dry run, so that it can run again after a change that takes priority."""


@dataclass
class Change:
    tx: Tx
    actor: Principal
    looked_up: dict[str, Any]
    outcomes: list[Outcome] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    removed: dict[str, list[ResourceRow]] = field(default_factory=lambda: defaultdict(list))
    """The deleted rows, by resource name."""
    edits: dict[tuple[str, str], tuple[Any, Any]] = field(default_factory=dict)
    """The first and the last spec of each row that was written, by resource name and id."""
    not_compared: list[str] = field(default_factory=list)
    """The fields whose values the caller withheld."""
    for_auditor: bool = False
    """Whether an auditor reads the warnings, which must then tell nothing about a secret."""
    has_stand_ins: bool = False
    """Whether a dry run wrote a marker in the place of a value that nobody has."""
    contacts_servers: bool = True
    check_preemption: Callable[[], Awaitable[None]] | None = None
    """Set for a dry run, which calls it between steps. It may raise Preempted."""

    @property
    def tenant_id(self) -> str:
        return self.actor.tenant_id

    @property
    def is_offline(self) -> bool:
        """Whether it is a dry run that goes without the schemas which a real run would fetch."""
        return self.for_auditor or self.has_stand_ins

    @cached_property
    def names(self) -> Names:
        return Names(self.tx, self.tenant_id)

    def touched(self, *resources: str) -> bool:
        return any(o.resource in resources and o.action != "unchanged" for o in self.outcomes)

    def deleted(self, resource: str) -> list[str]:
        return [o.id for o in self.outcomes if o.resource == resource and o.action == "deleted"]

    def look_up(self, key: str, fetch: Callable[[], Awaitable[T]]) -> T:
        """Returns the result of a call to another server.

        The first time, the transaction rolls back, `fetch` runs outside it, and the change is
        retried.
        """
        if key not in self.looked_up:
            raise LookupNeeded(key, fetch)
        return cast(T, self.looked_up[key])
