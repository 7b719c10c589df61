"""The identity provider resource."""

from orchestrator.domain.errors import Invalid
from orchestrator.identity.oidc.spec import IdentityProviderSpec
from orchestrator.identity.resources import with_provider_rights
from orchestrator.identity.tables import IdentityProvider, User
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource, in_tenant
from orchestrator.infra.resources.store import Store


class IdentityProviders(Resource[IdentityProviderSpec, IdentityProvider]):
    name = "identityProviders"
    noun = "identity provider"
    spec = IdentityProviderSpec
    table = IdentityProvider
    secret_fields = ("client_secret",)
    fixed_fields = ("issuer",)
    address_fields = ("issuer",)
    affects_decisions = False

    async def resolve(self, change: Change, spec: IdentityProviderSpec) -> IdentityProviderSpec:
        if spec.default_roles and spec.signs_in_anyone:
            raise Invalid(
                "`defaultRoles` would admit every Google account in the world. "
                "List your company's domains in `hostedDomains`.",
                place=["defaultRoles"],
            )
        return spec


async def sync_users_with_providers(users: Store, change: Change) -> None:
    """Applies changed group mappings at once, even to users who are already signed in."""
    if not change.touched(IdentityProviders.name):
        return
    providers = await change.tx.scalars(in_tenant(IdentityProvider, change.tenant_id))
    by_id = {provider.id: provider for provider in providers}
    theirs = in_tenant(User, change.tenant_id).where(User.subject.is_not(None))
    for user in list(await change.tx.scalars(theirs)):
        spec = with_provider_rights(
            user.spec, user.vouched, by_id.get(user.spec.identity_provider or "")
        )
        if spec != user.spec:
            await users.replace(change, user, spec)
