"""Field types that several resources use."""

import base64
from typing import Annotated

from pydantic import AfterValidator, Field, HttpUrl, StringConstraints

from orchestrator.domain.errors import Invalid
from orchestrator.domain.model import Name
from orchestrator.infra.clients.signing import RESERVED_HEADERS, SECRET_PREFIX
from orchestrator.infra.templates import Template


def _http_url(text: str) -> str:
    try:
        url = HttpUrl(text)
    except ValueError:
        raise ValueError("must be a full address, such as http://localhost:8000/path") from None
    if url.username or url.password:
        raise ValueError("must not hold a password; put it in `headers`, which are kept secret")
    return text if text.isascii() and text.isprintable() and " " not in text else str(url)


Url = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=2000), AfterValidator(_http_url)
]

Tags = Annotated[list[Name], Field(max_length=100)]

_HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.-]+$", max_length=128)]
_HeaderValue = Annotated[
    str, StringConstraints(strip_whitespace=True, pattern=r"^[\x20-\x7e]*$", max_length=8192)
]
Headers = Annotated[dict[_HeaderName, _HeaderValue], Field(max_length=32)]


def _names_only_credentials(headers: dict[str, str]) -> dict[str, str]:
    for text in headers.values():
        if any(len(p) != 2 or p[0] not in ("secrets", "env") for p in Template(text).paths):
            raise ValueError("a placeholder here must be {{secrets.NAME}} or {{env.NAME}}")
    return headers


CredentialHeaders = Annotated[Headers, AfterValidator(_names_only_credentials)]


def _signing_secret(text: str) -> str:
    try:
        key = base64.b64decode(text.removeprefix(SECRET_PREFIX), validate=True)
    except ValueError:
        key = b""
    if not 24 <= len(key) <= 64:
        raise ValueError("must be 24 to 64 bytes in base64, as from `openssl rand -base64 32`")
    return text


SigningSecret = Annotated[
    str, StringConstraints(strip_whitespace=True), AfterValidator(_signing_secret)
]


def refuse_signing_headers(headers: Headers | None) -> None:
    for header in headers or {}:
        if header.lower().startswith(RESERVED_HEADERS):
            raise Invalid(f"Each delivery sets `{header}` itself. Remove it.", place=["headers"])
