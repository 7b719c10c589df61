"""The keys that follow from ORCHESTRATOR_SECRET_KEY. None of them is ever stored."""

import base64
import hmac
import json

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import OKPKey

from orchestrator.domain.errors import Conflict
from orchestrator.domain.json import JsonObject

SIGNING_ALGORITHM = "Ed25519"


def _derive(secret_key: str, purpose: str) -> bytes:
    return HKDF(SHA256(), length=32, salt=None, info=purpose.encode()).derive(secret_key.encode())


class Keyring:
    def __init__(self, secret_key: str):
        self._fernet = Fernet(base64.urlsafe_b64encode(_derive(secret_key, "stored secrets")))
        self._mac_key = _derive(secret_key, "tokens")
        private = Ed25519PrivateKey.from_private_bytes(_derive(secret_key, "signatures"))
        self._signing_key = OKPKey.import_key(private, {"use": "sig", "alg": SIGNING_ALGORITHM})
        self._signing_key.ensure_kid()

    def seal(self, secrets: JsonObject) -> bytes | None:
        return self._fernet.encrypt(json.dumps(secrets).encode()) if secrets else None

    def unseal(self, sealed: bytes | None) -> JsonObject:
        try:
            return dict(json.loads(self._fernet.decrypt(sealed))) if sealed else {}
        except InvalidToken:
            raise Conflict(
                "A stored secret was sealed under another ORCHESTRATOR_SECRET_KEY. "
                "Restore that key, or delete the object and create it again.",
                code="wrong_secret_key",
            ) from None

    def sign(self, claims: JsonObject, *, kind: str) -> str:
        """A JWT. Its `typ` keeps one kind of statement from passing for another."""
        header = {"alg": SIGNING_ALGORITHM, "kid": self._signing_key.kid, "typ": kind}
        return jwt.encode(header, claims, self._signing_key, algorithms=[SIGNING_ALGORITHM])

    def signed_claims(self, token: str, *, kind: str) -> JsonObject | None:
        """None unless this keyring signed the token, as a statement of that kind."""
        try:
            decoded = jwt.decode(token, self._signing_key, algorithms=[SIGNING_ALGORITHM])
        except (JoseError, ValueError, TypeError):
            return None
        return decoded.claims if decoded.header.get("typ") == kind else None

    def mac(self, text: str, *, purpose: str) -> str:
        return hmac.digest(self._mac_key, f"{purpose}:{text}".encode(), "sha256").hex()

    def public_keys(self) -> JsonObject:
        return {"keys": [self._signing_key.as_dict(private=False)]}
