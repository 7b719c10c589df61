"""Maps an identity provider's verified claims to a user, who is created at first sign-in."""

import json
import re
from urllib.parse import quote

from orchestrator.domain.errors import Forbidden, Unauthenticated
from orchestrator.domain.json import Json
from orchestrator.domain.model import ID_PATTERN, is_email_address
from orchestrator.domain.principals import Principal
from orchestrator.identity import tokens
from orchestrator.identity.oidc.issuers import Claims
from orchestrator.identity.oidc.programs import client_id_of
from orchestrator.identity.oidc.spec import IdentityProviderSpec, ProviderClaims
from orchestrator.identity.resources import with_provider_rights
from orchestrator.identity.tables import IdentityProvider, User, UserSpec
from orchestrator.identity.tenants import system_in
from orchestrator.infra.db.database import Database
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.infra.resources.resource import in_tenant

MAX_CLAIMED_GROUPS = 2000


class Accounts:
    def __init__(self, database: Database, configuration: Configuration):
        self._database = database
        self._configuration = configuration
        self._users = configuration.stores["users"]

    async def admit(self, provider: IdentityProvider, claims: Claims) -> Principal:
        spec = provider.spec
        claimed = read_provider_claims(spec, claims)
        subject = tokens.digest_of(json.dumps([provider.id, spec.issuer, claims["sub"]]))
        same_person = in_tenant(User, provider.tenant_id).filter_by(subject=subject)

        async def write(change: Change) -> Principal:
            user = await change.tx.scalar(same_person)
            vouched = _keeping_email(claimed, claims, user)
            if user is None:
                user = await self._first_time(change, provider, _user_id(spec, claims), vouched)
            _require_same_kind(spec, vouched, user)
            if _is_newer(vouched, user):
                user.subject, user.vouched = subject, vouched
                await self._users.replace(change, user, user.spec)
            return tokens.principal_of(user)

        async with self._database.reading() as tx:
            known = await tx.scalar(same_person)
        vouched = _keeping_email(claimed, claims, known)
        if known and not _is_newer(vouched, known):
            _require_same_kind(spec, vouched, known)
            return _require_a_role(tokens.principal_of(known), vouched)
        # The role check comes after the commit, so that the loss of their roles is saved.
        person, _ = await self._configuration.change(system_in(provider.tenant_id), write)
        return _require_a_role(person, vouched)

    async def _first_time(
        self, change: Change, provider: IdentityProvider, id: str, vouched: ProviderClaims
    ) -> User:
        user = await change.tx.get(User, (change.tenant_id, id))
        if user is None:
            if not provider.spec.may_create_user(vouched):
                raise unverified_email_error(id)
            spec = with_provider_rights(
                UserSpec(id=id, identity_provider=provider.id), vouched, provider
            )
            _require_a_role(Principal(change.tenant_id, id, frozenset(spec.roles)), vouched)
            created: User = await self._users.create(change, spec)
            return created
        if user.subject or user.spec.identity_provider != provider.id:
            raise Forbidden(
                f"The user {id!r} exists, and is not linked to this account at "
                f"{provider.spec.name}. An administrator can link it, by its `identityProvider`.",
                code="user_not_linked",
            )
        if not vouched.is_id_verified:
            raise unverified_email_error(id)
        return user


def read_provider_claims(spec: IdentityProviderSpec, claims: Claims) -> ProviderClaims:
    client_id = client_id_of(claims)
    return ProviderClaims(
        issuer=spec.issuer,
        groups=_groups(spec, claims),
        at=claims["iat"],
        hosted_domain=_hosted_domain(spec, claims),
        is_id_verified=client_id is not None or _is_id_verified(spec, claims),
        is_program=client_id is not None,
        client_id=client_id,
        # In Entra, for one, any application can get a token for any audience, so a program in a
        # provider's own form has only the rights that were given to it or to its groups.
        has_default_roles=client_id is None or claims["sub"] == claims.get("client_id"),
        email=None if client_id else _verified_email(spec, claims),
    )


def _require_a_role(user: Principal, vouched: ProviderClaims) -> Principal:
    if vouched.client_id and not user.roles:
        raise Unauthenticated(
            f"The program with the client id {vouched.client_id!r} has no role here. "
            "An administrator can add it to the identity provider's `programs`.",
            code="no_role",
        )
    return tokens.require_a_role(user)


def _require_same_kind(spec: IdentityProviderSpec, vouched: ProviderClaims, user: User) -> None:
    """A program may have chosen a person's `sub` as its client id (RFC 9068, 5)."""
    if user.vouched is None:
        return
    was_program = user.vouched.is_program
    if was_program is None and spec.user_claim == "email":
        was_program = "@" not in user.id and vouched.is_program
    if was_program not in (None, vouched.is_program):
        raise Forbidden(
            f"A person and a program have the same `sub` at {spec.name}. "
            "Give the program another client id.",
            code="user_not_linked",
        )


def unverified_email_error(id: str) -> Forbidden:
    return Forbidden(
        f"The identity provider did not confirm that the address {id} is yours. An administrator "
        "can have it send `email_verified` (in Entra, the optional claim `xms_edov`), or choose "
        "another `userClaim`.",
        code="email_unverified",
    )


def claim(claims: Claims, name: str) -> Json:
    """Looks up a claim by its exact name, which may be a URL, and then as a dotted path."""
    if name in claims:
        return claims[name]
    found: Json = claims
    for step in name.split("."):
        found = found.get(step) if isinstance(found, dict) else None
    return found


def _keeping_email(vouched: ProviderClaims, claims: Claims, user: User | None) -> ProviderClaims:
    """An access token often says nothing of the address that the user's sign-in verified."""
    if user is None or user.vouched is None:
        return vouched
    known = user.vouched.email
    is_silent = not claims.keys() & {"email_verified", "xms_edov"}
    if is_silent and claims.get("email", known) == known:
        return vouched.model_copy(update={"email": known})
    return vouched


def _is_newer(vouched: ProviderClaims, user: User) -> bool:
    """Ignores older tokens, which could restore a group that a newer token removed."""
    return user.vouched is None or (vouched.at >= user.vouched.at and vouched != user.vouched)


def _groups(spec: IdentityProviderSpec, claims: Claims) -> list[str]:
    found = claim(claims, spec.groups_claim)
    groups = found if isinstance(found, list) else [found]
    is_elsewhere = claim(claims, f"_claim_names.{spec.groups_claim}") is not None
    if is_elsewhere or len(groups) > MAX_CLAIMED_GROUPS:
        raise Forbidden(
            f"You are in too many groups for one token. Have {spec.name} send only those that "
            "this application uses."
        )
    return sorted({group for group in groups if isinstance(group, str)})


def _hosted_domain(spec: IdentityProviderSpec, claims: Claims) -> str | None:
    domain = claims["hd"].lower() if isinstance(claims.get("hd"), str) else None
    if not spec.admits(domain):
        raise Forbidden(
            f"Your account is in none of the `hostedDomains` of {spec.name}. "
            "Sign in with your company's account.",
            code="domain_not_allowed",
        )
    return domain


def _is_id_verified(spec: IdentityProviderSpec, claims: Claims) -> bool:
    is_id_an_address = spec.user_claim == "email" and isinstance(claims.get("email"), str)
    return not is_id_an_address or _is_email_verified(spec, claims)


def _verified_email(spec: IdentityProviderSpec, claims: Claims) -> str | None:
    email = claims.get("email")
    is_usable = isinstance(email, str) and is_email_address(email)
    return email if is_usable and _is_email_verified(spec, claims) else None


def _is_email_verified(spec: IdentityProviderSpec, claims: Claims) -> bool:
    email: str = claims["email"]
    # Google verifies an outside address only once, and it may have a new owner since.
    if spec.is_google and not claims.get("hd") and not email.lower().endswith("@gmail.com"):
        return False
    return any(claims.get(name) in (True, "true", "1") for name in ("email_verified", "xms_edov"))


def _user_id(spec: IdentityProviderSpec, claims: Claims) -> str:
    name = claim(claims, spec.user_claim)
    prefix = ""
    if client_id := client_id_of(claims):
        name = client_id
        # No person's id has a colon, since `_encode_as_id` spells it out.
        prefix = "client:" if spec.user_claim != "email" or "@" in name else ""
    elif spec.user_claim == "email" and isinstance(name, str):
        if any(claims.get(n) in (False, "false", "0") for n in ("email_verified", "xms_edov")):
            raise Forbidden(
                f"Verify your e-mail address at {spec.name} first.", code="email_unverified"
            )
        name = name.lower() if name.isascii() else name
    id = prefix + _encode_as_id(name) if isinstance(name, str) and name else None
    if id is None or len(id) > 128:
        raise Forbidden(
            f"{spec.name} sent no `{spec.user_claim}` that can be a user's id. An administrator "
            "can change the provider's `userClaim` or `scopes`."
        )
    return id


def _encode_as_id(name: str) -> str:
    spelt = quote(name, safe="@+", errors="replace").replace("~", "%7E").replace("%", "+")
    # The prefix makes the first character valid.
    return spelt if re.match(ID_PATTERN, spelt) else f"_{spelt}"
