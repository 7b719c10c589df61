"""Recognises the token of a program that signed in as itself, with client credentials.

Each provider marks such tokens in its own way. Only claims that a person cannot set count.
"""

from orchestrator.identity.oidc.issuers import Claims


def client_id_of(claims: Claims) -> str | None:
    """Returns the program's client id, or None if the token is a person's."""
    names = ("client_id", "clientId", "cid", "azp", "appid")
    client = next((claims[name] for name in names if isinstance(claims.get(name), str)), None)
    if not client:
        return None
    subject = claims.get("sub")
    is_standard_or_okta = subject == client and "uid" not in claims
    is_auth0 = subject == f"{client}@clients"
    is_entra = claims.get("idtyp") == "app" or (
        "tid" in claims and subject == claims.get("oid") and "scp" not in claims
    )
    is_program = is_standard_or_okta or is_auth0 or is_entra or _is_keycloak(claims, client)
    return client if is_program else None


def _is_keycloak(claims: Claims, client: str) -> bool:
    """Keycloak names the client in `client_id`, or `clientId`, only for a service account."""
    if "client_id" not in claims and "clientId" not in claims:
        return False
    is_named = claims.get("preferred_username") == f"service-account-{client.lower()}"
    return "clientHost" in claims or (is_named and "/realms/" in str(claims.get("iss")))
