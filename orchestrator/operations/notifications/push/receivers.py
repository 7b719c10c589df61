"""Describes a receiver of push notifications, and which addresses a caller may give it."""

from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Annotated, Self

import httpx
from pydantic import AfterValidator, StringConstraints, model_validator

from orchestrator.domain.errors import Invalid
from orchestrator.domain.model import Model
from orchestrator.infra.clients.address_guard import endpoint_of
from orchestrator.infra.clients.addresses import AddressRules, Entry
from orchestrator.infra.resources.fields import Url


def _fits_a_header(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise ValueError("goes in a header, so it must be one line of ASCII")
    return text


_Secret = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=8192), AfterValidator(_fits_a_header)
]


class Authentication(Model):
    scheme: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.+-]+$", max_length=128)]
    credentials: _Secret = ""

    @model_validator(mode="after")
    def _can_be_sent(self) -> Self:
        if not self.credentials:
            raise ValueError("needs `credentials`, to send as `Authorization: SCHEME CREDENTIALS`")
        return self


class Receiver(Model):
    url: Url
    token: _Secret = ""
    authentication: Authentication | None = None

    @property
    def headers(self) -> dict[str, str]:
        headers = {"x-a2a-notification-token": self.token} if self.token else {}
        if given := self.authentication:
            headers["authorization"] = f"{given.scheme} {given.credentials}"
        return headers


@dataclass(frozen=True)
class ReceiverRules:
    """A receiver is public HTTPS, unless the operator lists its host.

    The outbound allow list opens nothing here. It names where tools run, and a caller could
    otherwise have the orchestrator post to them without passing the gateway.
    """

    listed: tuple[Entry, ...]

    def is_listed(self, url: str) -> bool:
        host, port = endpoint_of(httpx.URL(url))
        address = None
        with suppress(ValueError):
            address = ip_address(host)
        return any(entry.covers(host.rstrip("."), port, address) for entry in self.listed)

    def require_permitted(self, url: str) -> None:
        """Judges the address as written. What a name resolves to is judged at each connection."""
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        is_public = address.scheme == "https" and not AddressRules().needs_review(
            *endpoint_of(address)
        )
        if not (address.host and (is_public or self.is_listed(url))):
            raise Invalid(
                "`url` must be a public https address. For any other, ask the operator to list "
                "its host in ORCHESTRATOR_A2A_PUSH_ALLOW.",
                code="address_refused",
            )
