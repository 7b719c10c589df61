"""Dynamic client registration (RFC 7591).

A client's id carries its metadata and a MAC, so registering stores nothing. Strangers therefore
have no table to fill, and no quota to use up that others need. A row is written only once a user
has allowed the client, and keeps its id valid from then on.
"""

import base64
import json
import secrets
from datetime import timedelta

from sqlalchemy import delete
from sqlalchemy.dialects.postgresql import insert

from orchestrator.domain.clock import now
from orchestrator.domain.json import JsonObject, compact
from orchestrator.identity.oauth.clients import Client, invalid_metadata, read_metadata
from orchestrator.identity.oauth.errors import InvalidClient
from orchestrator.identity.tables import AllowedClient
from orchestrator.identity.tokens import digest_of
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.keyring import Keyring

AUTH_METHODS = ["none", "client_secret_post", "client_secret_basic"]
MAX_METADATA_BYTES = 1000
UNUSED_LIFETIME = timedelta(days=30)
IDLE_LIFETIME = timedelta(days=365)

_PURPOSE = "client id"


def register(keyring: Keyring, metadata: JsonObject) -> tuple[Client, str, str | None]:
    """Returns the client, how it authenticates, and its secret if it asked for one."""
    name, uris = read_metadata(metadata)
    method = metadata.get("token_endpoint_auth_method") or "none"
    if method not in AUTH_METHODS:
        raise invalid_metadata(f"`token_endpoint_auth_method` may be {', '.join(AUTH_METHODS)}.")
    if len(compact([name, uris]).encode()) > MAX_METADATA_BYTES:
        raise invalid_metadata(
            f"`client_name` and `redirect_uris` may have {MAX_METADATA_BYTES} bytes in all."
        )
    secret = None if method == "none" else secrets.token_urlsafe(32)
    secret_digest = secret and digest_of(secret)
    fields: list[object] = [
        name,
        uris,
        secret_digest,
        int(now().timestamp()),
        secrets.token_urlsafe(6),
    ]
    payload = base64.urlsafe_b64encode(compact(fields).encode()).decode().rstrip("=")
    id = f"{payload}.{keyring.mac(payload, purpose=_PURPOSE)}"
    return Client(id, name, uris, secret_digest=secret_digest), method, secret


def read_id(keyring: Keyring, client_id: str, *, was_allowed: bool) -> Client:
    payload, _, mac = client_id.partition(".")
    if was_allowed or keyring.is_mac(mac, payload, purpose=_PURPOSE):
        name, uris, secret_digest, at, _ = json.loads(base64.urlsafe_b64decode(payload + "=="))
        if was_allowed or at > (now() - UNUSED_LIFETIME).timestamp():
            return Client(client_id, name, uris, secret_digest=secret_digest)
    raise InvalidClient(
        "The client is unknown, or its registration has expired. Remove this server from the "
        "client, and add it again."
    )


async def find(database: Database, keyring: Keyring, client_id: str) -> Client:
    allowed = await database.read(AllowedClient, digest=digest_of(client_id))
    return read_id(keyring, client_id, was_allowed=allowed is not None)


async def keep(tx: Tx, client_id: str) -> None:
    row = insert(AllowedClient).values(digest=digest_of(client_id), used_at=now())
    await tx.execute(row.on_conflict_do_update(index_elements=["digest"], set_={"used_at": now()}))


async def prune(tx: Tx) -> None:
    await tx.execute(delete(AllowedClient).where(AllowedClient.used_at < now() - IDLE_LIFETIME))
