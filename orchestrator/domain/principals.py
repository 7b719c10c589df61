"""Principals and their roles, and the origin of a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from orchestrator.domain.errors import Forbidden

DEFAULT_TENANT = "default"
FIRST_ADMIN = "admin"
SYSTEM = "system:orchestrator"


class Role(StrEnum):
    USER = "user"
    SERVICE = "service"
    DEVELOPER = "developer"
    AUDITOR = "auditor"
    ADMIN = "admin"


@dataclass(frozen=True)
class Principal:
    tenant_id: str
    id: str
    roles: frozenset[Role]
    groups: frozenset[str] = frozenset()

    @property
    def is_admin(self) -> bool:
        return Role.ADMIN in self.roles

    @property
    def can_read_all(self) -> bool:
        return self.has(Role.AUDITOR)

    def has(self, *roles: Role) -> bool:
        """An administrator has every role."""
        return self.is_admin or not self.roles.isdisjoint(roles)

    def require(self, *roles: Role, to: str) -> None:
        if not self.has(*roles):
            needed = " or ".join(dict.fromkeys([*roles, Role.ADMIN]))
            raise Forbidden(f"To {to} you need the role {needed}. Ask an administrator.")


@dataclass(frozen=True)
class Origin:
    """Who a run acts for, and through which agents. This is all that governance sees of a run."""

    tenant_id: str
    run_id: str
    root_run_id: str
    owner_id: str
    user_id: str
    chain: Sequence[str]

    @property
    def agent_id(self) -> str:
        return self.chain[-1]


def agent_actor(agent_id: str) -> str:
    return f"agent:{agent_id}"
