"""Signs users in through an identity provider, by bearer token or by the browser code flow."""

import secrets
import time
from datetime import timedelta
from urllib.parse import quote_plus

import httpx

from orchestrator.domain.errors import Conflict, NotFound, Unauthenticated
from orchestrator.domain.model import Model
from orchestrator.domain.principals import DEFAULT_TENANT, Principal
from orchestrator.identity import pkce, sign_ins
from orchestrator.identity.oidc.accounts import Accounts, claim
from orchestrator.identity.oidc.issuers import Claims, Issuers, provider_error, unverified_claims
from orchestrator.identity.tables import IdentityProvider
from orchestrator.infra.db.database import Database
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.infra.resources.resource import in_tenant

ATTEMPT_LIFETIME = timedelta(minutes=15)


class SignInAttempt(Model):
    """A sign-in in progress. It is kept in an encrypted cookie, so any process can finish it."""

    tenant_id: str
    provider_id: str
    path: str
    state: str
    nonce: str
    verifier: str
    expires_at: float

    @property
    def return_path(self) -> str:
        """Each provider has its own path, so none is sent another's code (RFC 9700, 4.4)."""
        return f"/sign-in/{self.tenant_id}/{self.provider_id}"


class CompanySignIn:
    def __init__(
        self,
        database: Database,
        configuration: Configuration,
        keyring: Keyring,
        http: httpx.AsyncClient,
        public_url: str,
    ):
        self._database = database
        self._keyring = keyring
        self._public_url = public_url
        self._issuers = Issuers(http)
        self._accounts = Accounts(database, configuration)

    async def providers(self, tenant_id: str) -> list[IdentityProvider]:
        query = in_tenant(IdentityProvider, tenant_id).order_by(IdentityProvider.seq)
        async with self._database.reading() as tx:
            return list(await tx.scalars(query))

    async def authenticate(self, bearer: str) -> Principal:
        """Verifies a provider's bearer token.

        The caller names the tenant, because another tenant could register the same issuer.
        """
        tenant_id, _, token = bearer.rpartition("/")
        said = unverified_claims(token)
        audiences = said["aud"] if isinstance(said.get("aud"), list) else [said.get("aud")]
        providers = await self.providers(tenant_id or DEFAULT_TENANT)
        for provider in sorted(providers, key=lambda it: it.spec.issuer != said.get("iss")):
            spec = provider.spec
            is_theirs = said.get("iss") in spec.bearer_issuers
            if is_theirs and spec.audience and spec.audience in audiences:
                claims = await self._issuers.verified(token, said["iss"], spec.audience)
                return await self._accounts.admit(provider, claims)
        raise Unauthenticated(
            "No identity provider has that token's issuer and audience. Outside the default "
            "tenant, send it as TENANT/TOKEN."
        )

    async def begin(self, tenant_id: str, provider_id: str, path: str) -> tuple[str, str]:
        """Returns the URL to redirect the browser to, and the encrypted attempt for its cookie."""
        spec = (await self._provider(tenant_id, provider_id)).spec
        endpoint = (await self._issuers.endpoints(spec.issuer)).authorization_endpoint
        if endpoint is None:
            raise provider_error("does not sign browsers in")
        attempt = SignInAttempt(
            tenant_id=tenant_id,
            provider_id=provider_id,
            path=path,
            state=secrets.token_urlsafe(32),
            nonce=secrets.token_urlsafe(32),
            verifier=secrets.token_urlsafe(48),
            expires_at=time.time() + ATTEMPT_LIFETIME.total_seconds(),
        )
        request = {
            "response_type": "code",
            "client_id": spec.client_id,
            "redirect_uri": self._public_url + attempt.return_path,
            "scope": " ".join(dict.fromkeys(["openid", *spec.scopes])),
            "state": attempt.state,
            "nonce": attempt.nonce,
            "code_challenge": pkce.challenge_of(attempt.verifier),
            "code_challenge_method": "S256",
        }
        sealed = self._keyring.seal(attempt.dump()) or b""
        return str(httpx.URL(endpoint).copy_merge_params(request)), sealed.decode()

    def attempt(self, sealed: str, return_path: str, state: str) -> SignInAttempt:
        try:
            attempt = SignInAttempt.model_validate(self._keyring.unseal(sealed.encode()))
        except (Conflict, ValueError):
            attempt = None
        if not (
            attempt
            and secrets.compare_digest(attempt.state.encode(), state.encode())
            and attempt.return_path == return_path
            and attempt.expires_at > time.time()
        ):
            raise Unauthenticated(
                "That sign-in has expired, or did not begin in this browser. "
                f"Begin again at {self._public_url}."
            )
        return attempt

    async def finish(self, attempt: SignInAttempt, code: str) -> str:
        """Returns the secret of the Portal's cookie."""
        provider = await self._provider(attempt.tenant_id, attempt.provider_id)
        person = await self._accounts.admit(provider, await self._redeem(provider, attempt, code))
        lasts = timedelta(seconds=provider.spec.sign_in_seconds)
        async with self._database.transaction() as tx:
            return await sign_ins.with_provider(tx, person, lasts)

    async def _redeem(
        self, provider: IdentityProvider, attempt: SignInAttempt, code: str
    ) -> Claims:
        spec = provider.spec
        endpoints = await self._issuers.endpoints(spec.issuer)
        if endpoints.token_endpoint is None:
            raise provider_error("does not sign browsers in")
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": self._public_url + attempt.return_path,
            "code_verifier": attempt.verifier,
        }
        secret, auth = self._keyring.unseal(provider.secrets).get("client_secret"), None
        if secret and "client_secret_basic" in endpoints.token_endpoint_auth_methods_supported:
            auth = (quote_plus(spec.client_id), quote_plus(str(secret)))  # RFC 6749, 2.3.1
        else:
            form |= {"client_id": spec.client_id} | (
                {"client_secret": str(secret)} if secret else {}
            )
        issued = await self._issuers.ask(
            "POST", endpoints.token_endpoint, "a token", data=form, auth=auth
        )
        token = str(issued.get("id_token"))
        claims = await self._issuers.verified(token, spec.issuer, spec.client_id)
        is_ours = claims.get("azp", spec.client_id) == spec.client_id
        if not is_ours or claims.get("nonce") != attempt.nonce:
            raise Unauthenticated("That token was made for another sign-in. Begin again.")
        needed = [spec.user_claim, spec.groups_claim]
        needed += ["email_verified"] if spec.user_claim == "email" and not spec.is_entra else []
        is_thin = any(claim(claims, name) is None for name in needed)
        if not (is_thin and endpoints.userinfo_endpoint):
            return claims
        headers = {"Authorization": f"Bearer {issued.get('access_token')}"}
        more = await self._issuers.ask(
            "GET", endpoints.userinfo_endpoint, "your details", headers=headers
        )
        if more.get("sub") != claims["sub"]:
            raise provider_error("sent another person's details")
        if "email" in claims and more.get("email") != claims["email"]:
            more.pop("email_verified", None)  # It refers to a different address.
        return more | claims

    async def _provider(self, tenant_id: str, id: str) -> IdentityProvider:
        async with self._database.reading() as tx:
            provider = await tx.get(IdentityProvider, (tenant_id, id))
        if provider is None:
            raise NotFound(f"There is no identity provider with the id {id!r}.")
        return provider
