"""Finds credentials for a check, which has no user, and keeps them out of its report."""

from collections.abc import Iterable
from urllib.parse import parse_qsl, unquote, urlsplit

from sqlalchemy import select

from orchestrator.registry.credentials.resolver import (
    CredentialResolver,
    CredentialScope,
    ResolvedCredential,
)
from orchestrator.registry.credentials.scrubbing import Scrubber
from orchestrator.registry.credentials.tables import Credential
from orchestrator_cli.doctor.findings import Verdict, note


class HeldByOthers(Exception):
    """Only some users or agents have the credential, and a check borrows nobody's."""

    @property
    def verdict(self) -> Verdict:
        return note(
            f"It was not contacted, since only some users or agents have the credential {self}.",
            "If everyone needs it, store one for the tenant under `credentials`.",
        )


class SharedCredentials(CredentialResolver):
    async def find(self, who: CredentialScope, key: str) -> ResolvedCredential | None:
        if found := await super().find(who, key):
            return found
        any_slot = Credential.key.startswith(f"{key}/", autoescape=True)
        query = select(Credential.id).where(Credential.tenant_id == who.tenant_id, any_slot)
        async with self._database.reading() as tx:
            if await tx.scalar(query.limit(1)):
                raise HeldByOthers(repr(key))
        return None


def hide(scrubber: Scrubber, url: str, values: Iterable[str] = ()) -> None:
    """Hides what may be a key in the URL, and each value with or without its scheme."""
    parts = urlsplit(url)
    in_url = [parts.password or "", parts.query, *(value for _, value in parse_qsl(parts.query))]
    for secret in (*in_url, *map(unquote, in_url), *values):
        scrubber.remember(secret)
        scrubber.remember(secret.rpartition(" ")[2])
