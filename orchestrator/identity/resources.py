"""The user resource, and finding users by their audience labels."""

from collections.abc import Collection

from sqlalchemy import Text, bindparam, select
from sqlalchemy.dialects.postgresql import ARRAY

from orchestrator.domain.approvals import Person, audience
from orchestrator.domain.errors import Invalid
from orchestrator.domain.principals import FIRST_ADMIN, Principal, Role
from orchestrator.identity import sign_ins, tokens
from orchestrator.identity.oidc.spec import ProviderClaims
from orchestrator.identity.tables import IdentityProvider, User, UserSpec
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.prepared import Query
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource, Standing

_WITH_LABELS = Query(
    select(User.id, User.labels, User.created_at).where(
        User.tenant_id == bindparam("tenant_id"),
        User.labels.op("&&")(bindparam("labels", type_=ARRAY(Text))),
    )
)


class UserStanding(Standing):
    token: str | None = None
    """Set only in the response that creates the user."""


class Users(Resource[UserSpec, User]):
    name = "users"
    noun = "user"
    spec = UserSpec
    table = User
    standing = UserStanding
    mentions = {"identity_provider": "identityProviders"}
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
        if not spec.identity_provider:
            return spec
        if spec.id == FIRST_ADMIN:
            raise Invalid(f"The user {FIRST_ADMIN!r} must work without an identity provider.")
        user = await change.tx.get(User, (change.tenant_id, spec.id))
        if user is None or user.spec.identity_provider != spec.identity_provider:
            return spec
        provider = await change.tx.get(IdentityProvider, (change.tenant_id, spec.identity_provider))
        decided = with_provider_rights(spec, user.vouched, provider)
        if spec.roles and spec != decided:
            change.warnings.append(
                f"The identity provider decides the roles and groups of {spec.id!r}. "
                "Change them there, or in its mappings."
            )
        return decided

    async def saving(self, change: Change, row: User, before: UserSpec | None) -> str | None:
        row.labels = labels_of(tokens.principal_of(row))
        if before and before.identity_provider != row.spec.identity_provider:
            row.subject = row.vouched = None
            await sign_ins.end_all(change.tx, row)
        if before or row.spec.identity_provider:
            return None
        return tokens.issue(change.tx, row.tenant_id, row.id)[1]

    def is_permanent(self, row: User) -> bool:
        return row.id == FIRST_ADMIN


def with_provider_rights(
    spec: UserSpec, vouched: ProviderClaims | None, provider: IdentityProvider | None
) -> UserSpec:
    if vouched is None:
        return spec
    roles, groups = provider.spec.rights(vouched) if provider else ([], [])
    return spec.model_copy(update={"roles": roles, "groups": groups})


def labels_of(principal: Principal) -> list[str]:
    if not principal.roles:
        return []
    return sorted(
        audience(users=[principal.id], groups=principal.groups, admins=principal.is_admin)
    )


async def find_by_labels(tx: Tx, tenant_id: str, labels: Collection[str]) -> list[Person]:
    """Returns the users who currently have any of the labels."""
    found = await tx.rows(_WITH_LABELS, tenant_id=tenant_id, labels=list(labels))
    return [Person(*user) for user in found]
