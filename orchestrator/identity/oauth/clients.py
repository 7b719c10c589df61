"""What is known of an OAuth client, whether it registered or publishes a document."""

from dataclasses import dataclass

from orchestrator.domain.json import JsonObject
from orchestrator.identity.oauth import addresses
from orchestrator.identity.oauth.errors import OAuthProblem

MAX_NAME_CHARACTERS = 128
MAX_REDIRECT_URIS = 20
GRANT_TYPES = ["authorization_code", "refresh_token"]


@dataclass(frozen=True)
class Client:
    id: str
    name: str
    redirect_uris: list[str]
    host: str | None = None
    """The host that publishes its metadata document. Nothing else about a client is verified."""
    secret_digest: str | None = None

    def choose_redirect(self, requested: str | None) -> str:
        if requested is None and len(self.redirect_uris) == 1:
            return self.redirect_uris[0]
        if requested and any(addresses.redirect_matches(u, requested) for u in self.redirect_uris):
            return requested
        raise OAuthProblem("The `redirect_uri` is not one of those that the client registered.")


def invalid_metadata(detail: str) -> OAuthProblem:
    return OAuthProblem(detail, code="invalid_client_metadata")


def read_metadata(metadata: JsonObject) -> tuple[str, list[str]]:
    """Returns the client's name and redirect URIs. RFC 7591 has unknown fields ignored."""
    for field, needed in (("grant_types", "authorization_code"), ("response_types", "code")):
        given = metadata.get(field) or [needed]
        if not isinstance(given, list) or needed not in given:
            raise invalid_metadata(f"`{field}` must be a list that includes {needed}.")
    name, uris = metadata.get("client_name") or "Unnamed client", metadata.get("redirect_uris")
    if not (isinstance(name, str) and name.isprintable() and len(name) <= MAX_NAME_CHARACTERS):
        raise invalid_metadata(
            f"`client_name` must be one line of at most {MAX_NAME_CHARACTERS} visible characters."
        )
    if not (isinstance(uris, list) and 1 <= len(uris) <= MAX_REDIRECT_URIS):
        raise OAuthProblem(
            f"List 1 to {MAX_REDIRECT_URIS} `redirect_uris`.", code="invalid_redirect_uri"
        )
    for index, uri in enumerate(uris):
        if not (isinstance(uri, str) and addresses.is_safe_redirect(uri)):
            raise OAuthProblem(
                f"`redirect_uris[{index}]` must use HTTPS, HTTP on loopback or an application's "
                f"own scheme. It may have {addresses.MAX_URI_CHARACTERS} characters, and no "
                "fragment or user name.",
                code="invalid_redirect_uri",
            )
    return name, uris
