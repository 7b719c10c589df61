"""One transaction's worth of changes to a tenant's configuration."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, cast

from orchestrator.domain.model import Model
from orchestrator.domain.people import Principal
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.tables import ResourceRow

T = TypeVar("T")


class Outcome(Model):
    resource: str
    id: str
    action: Literal["created", "updated", "approved", "deleted", "unchanged"]
    token: str | None = None
    """A secret that was just made, and is shown this once."""


class LookupNeeded(Exception):
    def __init__(self, key: str, fetch: Callable[[], Awaitable[Any]]):
        self.key = key
        self.fetch = fetch


class Overtaken(Exception):
    """The transaction is rolled back, and run again after the change that overtakes it."""


@dataclass
class Change:
    tx: Tx
    actor: Principal
    looked_up: dict[str, Any]
    outcomes: list[Outcome] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    removed: dict[str, list[ResourceRow]] = field(default_factory=lambda: defaultdict(list))
    """By resource."""
    contacts_servers: bool = True
    give_way: Callable[[], Awaitable[None]] | None = None
    """Set on a dry run, which calls it between its steps. It may raise Overtaken."""

    @property
    def tenant_id(self) -> str:
        return self.actor.tenant_id

    def touched(self, *resources: str) -> bool:
        return any(o.resource in resources and o.action != "unchanged" for o in self.outcomes)

    def deleted(self, resource: str) -> list[str]:
        return [o.id for o in self.outcomes if o.resource == resource and o.action == "deleted"]

    def look_up(self, key: str, fetch: Callable[[], Awaitable[T]]) -> T:
        """Asks another server: the transaction is rolled back, and run again with the answer."""
        if key not in self.looked_up:
            raise LookupNeeded(key, fetch)
        return cast(T, self.looked_up[key])
