from collections.abc import Collection

from sqlalchemy import Text, cast
from sqlalchemy.dialects.postgresql import ARRAY

from orchestrator.access import tokens
from orchestrator.access.tables import User, UserSpec
from orchestrator.db.database import Tx
from orchestrator.domain.approvals import Person, audience
from orchestrator.domain.errors import Invalid
from orchestrator.domain.people import FIRST_ADMIN, Principal, Role
from orchestrator.resources.change import Change
from orchestrator.resources.resource import Resource, Standing, in_tenant


class UserStanding(Standing):
    token: str | None = None
    """Only in the answer that creates the user."""


class Users(Resource[UserSpec, User]):
    name = "users"
    noun = "user"
    spec = UserSpec
    table = User
    standing = UserStanding
    affects_decisions = False

    def key(self, spec: UserSpec) -> str:
        return spec.id

    async def resolve(self, change: Change, spec: UserSpec) -> UserSpec:
        if spec.id.startswith(("agent:", "system:")):
            raise Invalid(
                "In the audit trail, `agent:` and `system:` are taken. Choose another id."
            )
        if spec.id == FIRST_ADMIN and Role.ADMIN not in spec.roles:
            raise Invalid(f"The user {FIRST_ADMIN!r} keeps the role admin, so that someone has it.")
        return spec

    async def saving(self, change: Change, row: User, before: UserSpec | None) -> str | None:
        row.labels = labels_of(tokens.principal_of(row))
        return None if before else tokens.issue(change.tx, row.tenant_id, row.id)[1]

    def is_permanent(self, row: User) -> bool:
        return row.id == FIRST_ADMIN


def labels_of(principal: Principal) -> list[str]:
    return sorted(
        audience(users=[principal.id], groups=principal.groups, admins=principal.is_admin)
    )


async def people(tx: Tx, tenant_id: str, labels: Collection[str]) -> list[Person]:
    """Everyone who has one of the labels, as they are now."""
    wanted = cast(list(labels), ARRAY(Text))
    users = await tx.scalars(in_tenant(User, tenant_id).where(User.labels.op("&&")(wanted)))
    return [Person(user.id, user.labels, user.created_at) for user in users]
