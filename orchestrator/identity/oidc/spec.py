"""Models an identity provider's settings, and the claims that it made about a user."""

import re
from ipaddress import ip_address
from typing import Annotated

from pydantic import (
    AfterValidator,
    Field,
    HttpUrl,
    StringConstraints,
    ValidationInfo,
    field_validator,
)

from orchestrator.domain.approvals import DAY
from orchestrator.domain.model import Model, Name
from orchestrator.domain.principals import Role
from orchestrator.infra.resources.fields import Url
from orchestrator.infra.resources.resource import Spec

MAX_GROUPS = 200
DEFAULT_LAPSE_SECONDS = 30 * DAY
_ENTRA_HOSTS = (
    *("login.microsoftonline.com", "login.microsoftonline.us", "sts.windows.net"),
    *("login.partner.microsoftonline.cn", "sts.chinacloudapi.cn"),
)


def _require_secure(url: str) -> str:
    parts = HttpUrl(url)
    host = (parts.host or "").strip("[]")
    try:
        is_private = parts.scheme == "https" or host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        is_private = False
    if not is_private:
        raise ValueError("must begin with https://, unless it is on this machine")
    return url


Roles = Annotated[list[Role], Field(max_length=len(Role))]
Groups = Annotated[list[Name], Field(max_length=MAX_GROUPS)]
SecureUrl = Annotated[Url, AfterValidator(_require_secure)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
Domain = Annotated[
    str, StringConstraints(to_lower=True, pattern=r"^[A-Za-z0-9][A-Za-z0-9.-]*$", max_length=253)
]


class ProviderClaims(Model):
    issuer: str
    groups: list[str]
    at: float
    """The issue time of the newest token that we have seen."""
    hosted_domain: str | None = None
    is_id_verified: bool = True
    """False if the user's id is an e-mail address that the provider has not verified."""
    is_program: bool | None = None
    """None if it was not recorded."""
    client_id: str | None = None
    """Set only for a program."""
    has_default_roles: bool = True
    email: str | None = None
    """Set only if the provider has verified it."""


class GroupMapping(Model):
    provider_group: Text = Field(description="A group, as the provider's tokens name it.")
    roles: Roles = Field([], description="The roles that its members get.")
    groups: Groups = Field([], description="The groups that its members join.")


class ProgramRights(Model):
    client_id: Text = Field(description="The program's client id at the provider.")
    roles: Roles = Field([], description="The program's roles.")
    groups: Groups = Field([], description="The program's groups.")


class IdentityProviderSpec(Spec):
    """An identity provider lets people sign in with OpenID Connect."""

    name: Name = Field(description="The name on the sign-in page.")
    issuer: SecureUrl = Field(
        description="Exactly as the provider's tokens spell it. It must use HTTPS, except on "
        "loopback."
    )
    client_id: Text = Field(description="The orchestrator's client id at the provider.")
    client_secret: Text | None = Field(
        None, description="Leave it out for a public client. It is never shown again."
    )
    scopes: Annotated[list[Name], Field(max_length=50)] = Field(
        ["email", "profile"], description="The scopes to ask for, besides openid."
    )
    audience: Text | None = Field(
        None,
        description="What a bearer token must have in `aud`. If unset, the provider's tokens are "
        "not accepted as bearer tokens.",
    )
    user_claim: Text = Field(
        "email",
        description="The claim that gives a new user's id. Choose one that people cannot set "
        "themselves.",
    )
    groups_claim: Text = Field(
        "groups",
        description="The claim that lists a user's groups. Dots lead into objects, as in "
        "realm_access.roles.",
    )
    hosted_domains: Annotated[list[Domain], Field(max_length=100)] = Field(
        [], description="Only accounts whose `hd` claim is one of these are admitted."
    )
    default_roles: Roles = Field(
        [], description="The roles of everyone whom the provider signs in."
    )
    mappings: Annotated[list[GroupMapping], Field(max_length=1000)] = Field(
        [], description="The roles and groups that the provider's groups give."
    )
    programs: Annotated[list[ProgramRights], Field(max_length=1000)] = Field(
        [], description="The rights of programs that sign in with client credentials."
    )
    sign_in_seconds: Annotated[int, Field(ge=1, le=7 * DAY)] = Field(
        8 * 3600, description="How long a sign-in to the Portal lasts."
    )
    lapse_seconds: Annotated[int, Field(ge=1, le=366 * DAY)] = Field(
        DEFAULT_LAPSE_SECONDS,
        description="How long a user's tokens and agent keys work after their last sign-in.",
    )

    @field_validator("mappings", "programs")
    @classmethod
    def _limit_groups(
        cls, entries: list[GroupMapping | ProgramRights], info: ValidationInfo
    ) -> list[GroupMapping | ProgramRights]:
        every = [*info.data.get("mappings", []), *entries]
        if len({group for entry in every for group in entry.groups}) > MAX_GROUPS:
            raise ValueError(f"they may name {MAX_GROUPS} different `groups` in all")
        return entries

    @property
    def bearer_issuers(self) -> list[str]:
        """Entra's access tokens name its version 1 issuer, unless the API opts for version 2."""
        entra = re.fullmatch(r"https://login\.microsoftonline\.com/([\w-]+)/v2\.0", self.issuer)
        return [self.issuer, *([f"https://sts.windows.net/{entra[1]}/"] if entra else [])]

    @property
    def is_google(self) -> bool:
        return HttpUrl(self.issuer).host == "accounts.google.com"

    @property
    def is_entra(self) -> bool:
        return (HttpUrl(self.issuer).host or "").endswith(_ENTRA_HOSTS)

    @property
    def signs_in_anyone(self) -> bool:
        """Whether any Google account could sign in, since they all share one issuer."""
        return self.is_google and not self.hosted_domains

    def admits(self, hosted_domain: str | None) -> bool:
        return not self.hosted_domains or hosted_domain in self.hosted_domains

    def may_create_user(self, vouched: ProviderClaims) -> bool:
        # Entra lets people set addresses that are not theirs. Other providers' access tokens often
        # just omit the verification claim.
        return vouched.is_id_verified or not self.is_entra

    def rights(self, vouched: ProviderClaims) -> tuple[list[Role], list[str]]:
        """Returns the user's roles and groups. A user with no role gets no groups."""
        if vouched.issuer != self.issuer or not self.admits(vouched.hosted_domain):
            return [], []
        claimed = set(vouched.groups)
        theirs: list[GroupMapping | ProgramRights] = [
            *(mapping for mapping in self.mappings if mapping.provider_group in claimed),
            *(program for program in self.programs if program.client_id == vouched.client_id),
        ]
        has_defaults = vouched.has_default_roles and not self.signs_in_anyone
        default_roles = self.default_roles if has_defaults else []
        roles = {*default_roles, *(role for mapping in theirs for role in mapping.roles)}
        groups = {group for mapping in theirs for group in mapping.groups}
        return sorted(roles), sorted(groups) if roles else []
