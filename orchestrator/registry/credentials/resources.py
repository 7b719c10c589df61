"""The credential resource: a user's own key, an agent's override, or the tenant's default."""

from sqlalchemy import ColumnElement, true

from orchestrator.domain.errors import Forbidden, Invalid
from orchestrator.domain.principals import Principal, Role
from orchestrator.identity.tables import User
from orchestrator.identity.user_names import is_ambiguous
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource, get_referenced, in_tenant, plain_name
from orchestrator.infra.resources.tables import ResourceRow
from orchestrator.registry.credentials.scrubbing import MIN_LENGTH
from orchestrator.registry.credentials.tables import Credential, CredentialSpec, locking_slots, slot


class StoredCredentials(Resource[CredentialSpec, Credential]):
    name = "credentials"
    noun = "credential"
    spec = CredentialSpec
    table = Credential
    readers = tuple(Role)
    also_write = (Role.USER, Role.SERVICE, Role.DEVELOPER)
    secret_fields = ("value",)
    fixed_fields = ("key", "agent_id", "user_id", "account_id")
    references = {"agent_id": "agents"}
    # Credentials are read at each call that names one, so no cached decision depends on them.
    affects_decisions = False

    def __init__(self, agents: type[ResourceRow]):
        self._agents = agents

    def key(self, spec: CredentialSpec) -> str:
        return slot(spec.key, spec.agent_id, spec.user_id, spec.account_id)

    def suggested_id(self, spec: CredentialSpec) -> str:
        return ".".join(plain_name(p) for p in (spec.key, spec.agent_id, spec.user_id) if p)

    def visible_to(self, reader: Principal) -> ColumnElement[bool]:
        return true() if reader.can_read_all else Credential.owner_id == reader.id

    async def resolve(self, change: Change, spec: CredentialSpec) -> CredentialSpec:
        if spec.locked and spec.user_id:
            raise Invalid(
                "A user's own key cannot be locked. Remove `locked` or `userId`.", place=["locked"]
            )
        if spec.value is None and (spec.agent_id or not spec.locked):
            raise _value_missing()
        settled = {"account_id": await _account_of(change, spec)}
        if spec.agent_id:
            agent = await get_referenced(change, self._agents, "agent", spec.agent_id)
            settled["agent_id"] = agent.id
        warning = (
            f"The credential {spec.key!r} has fewer than {MIN_LENGTH} characters, "
            "so it cannot be told from other text and is not scrubbed from results."
        )
        is_short = spec.value and len(spec.value) < MIN_LENGTH
        if is_short and not change.for_auditor and warning not in change.warnings:
            change.warnings.append(warning)
        return spec.model_copy(update=settled)

    def belongs_in_files(self, row: Credential) -> bool:
        """A key that a user stored for themselves is not the team's to list, or to prune."""
        return row.owner_id != row.spec.account_id

    async def saving(self, change: Change, row: Credential, before: CredentialSpec | None) -> None:
        if before and before.value and not row.secrets:
            raise _value_missing()  # Adding a lock must not erase the secret.
        if row.spec.user_id:
            await _require_unlocked(change, row.spec)
        row.agent_id = row.spec.agent_id


def _value_missing() -> Invalid:
    return Invalid("`value` is missing. Give the secret itself.", place=["value"])


async def _require_unlocked(change: Change, spec: CredentialSpec) -> None:
    slots = locking_slots(spec.key, spec.agent_id)
    shared = in_tenant(Credential, change.tenant_id).where(Credential.key.in_(slots))
    if any(row.spec.locked for row in await change.tx.scalars(shared)):
        raise Forbidden(
            f"An administrator has locked the credential {spec.key!r}, so a user's own key would "
            "not be used. Ask them to unlock it.",
            code="credential_locked",
            place=["key"],
        )


async def _account_of(change: Change, spec: CredentialSpec) -> str | None:
    """Returns the account that a user's credential is tied to.

    A service can give its users any name, so a name alone must not unlock a person's key.
    """
    actor = change.actor
    if spec.user_id is None:
        actor.require(to="store a credential without your own `userId`")
        if spec.account_id:
            raise Invalid("`accountId` needs a `userId`. Add one.", place=["accountId"])
        return None
    if not actor.is_admin:
        if spec.user_id != actor.id:
            actor.require(Role.SERVICE, to="store a credential for someone else")
        if spec.account_id not in (None, actor.id):
            actor.require(to="store a credential for another account")
        return actor.id
    has_account = await change.tx.get(User, (change.tenant_id, spec.user_id))
    if spec.account_id or has_account:
        return spec.account_id or spec.user_id
    if await is_ambiguous(change.tx, change.tenant_id, spec.user_id):
        raise Invalid(
            f"Several services could have a user {spec.user_id!r}. Name one as `accountId`.",
            code="ambiguous_user",
            place=["userId"],
        )
    return None
