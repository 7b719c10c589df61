"""Encrypts and signs with keys derived from ORCHESTRATOR_SECRET_KEY. The keys are never stored."""

import base64
import hmac
import json
from collections.abc import Sequence
from contextlib import suppress

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import OKPKey

from orchestrator.domain.errors import Conflict
from orchestrator.domain.json import JsonObject

SIGNING_ALGORITHM = "Ed25519"
RETIRED = "retired:"
"""The prefix of a hex public key, which replaces an old key once nothing is encrypted with it."""


def _derive(secret_key: str, purpose: str) -> bytes:
    return HKDF(SHA256(), length=32, salt=None, info=purpose.encode()).derive(secret_key.encode())


def _jwk(key: Ed25519PrivateKey | Ed25519PublicKey) -> OKPKey:
    jwk = OKPKey.import_key(key, {"use": "sig", "alg": SIGNING_ALGORITHM})
    jwk.ensure_kid()
    return jwk


class Keyring:
    def __init__(self, secret_key: str, old_keys: Sequence[str] = ()):
        """Old keys only decrypt and verify. In each list here, the current key comes first."""
        keys = [secret_key, *(key for key in old_keys if not key.startswith(RETIRED))]
        self.is_rotating = len(keys) > 1
        fernets = [Fernet(base64.urlsafe_b64encode(_derive(k, "stored secrets"))) for k in keys]
        self._current, self._fernet = fernets[0], MultiFernet(fernets)
        self._mac_keys = [_derive(key, "tokens") for key in keys]
        private = [Ed25519PrivateKey.from_private_bytes(_derive(k, "signatures")) for k in keys]
        self._signing_keys = [_jwk(key) for key in private]
        self._former = [key.public_key() for key in private[1:]] + [
            Ed25519PublicKey.from_public_bytes(bytes.fromhex(key.removeprefix(RETIRED)))
            for key in old_keys
            if key.startswith(RETIRED)
        ]
        self._all_signers = [self._signing_keys[0], *map(_jwk, self._former)]

    def seal(self, secrets: JsonObject) -> bytes | None:
        """Encrypts secrets.

        Store the result in a binary column with `secret` in its name, so that key rotation finds
        it.
        """
        return self._fernet.encrypt(json.dumps(secrets).encode()) if secrets else None

    def unseal(self, sealed: bytes | None) -> JsonObject:
        try:
            return dict(json.loads(self._fernet.decrypt(sealed))) if sealed else {}
        except InvalidToken:
            raise Conflict(
                "A stored secret was sealed under another ORCHESTRATOR_SECRET_KEY. Add that key "
                "to ORCHESTRATOR_OLD_SECRET_KEYS, or delete the object and create it again.",
                code="wrong_secret_key",
            ) from None

    def resealed(self, sealed: bytes) -> bytes | None:
        """Re-encrypts with the current key. Returns the same bytes if they already use it."""
        try:
            self._current.decrypt(sealed)
        except InvalidToken:
            return self.seal(self.unseal(sealed))
        return sealed

    def retirement(self) -> str:
        """Returns the old keys' public halves, which are all that the audit trail needs."""
        return ",".join(RETIRED + key.public_bytes_raw().hex() for key in self._former)

    def sign(self, claims: JsonObject, *, kind: str) -> str:
        """Returns a signed JWT. Its `typ` keeps one kind of token from being used as another."""
        key = self._signing_keys[0]
        header = {"alg": SIGNING_ALGORITHM, "kid": key.kid, "typ": kind}
        return jwt.encode(header, claims, key, algorithms=[SIGNING_ALGORITHM])

    def signed_claims(self, token: str, *, kind: str, lasting: bool = False) -> JsonObject | None:
        """Returns the claims, or None unless this keyring signed the token with that `kind`.

        Retired keys are accepted only if `lasting` is true.
        """
        for key in self._all_signers if lasting else self._signing_keys:
            with suppress(JoseError, ValueError, TypeError):
                decoded = jwt.decode(token, key, algorithms=[SIGNING_ALGORITHM])
                return decoded.claims if decoded.header.get("typ") == kind else None
        return None

    def mac(self, text: str, *, purpose: str) -> str:
        return self._macs(text, purpose)[0]

    def is_mac(self, mac: str, text: str, *, purpose: str) -> bool:
        ours = self._macs(text, purpose)
        return any(hmac.compare_digest(mac.encode(), each.encode()) for each in ours)

    def public_keys(self) -> JsonObject:
        return {"keys": [key.as_dict(private=False) for key in self._signing_keys]}

    def _macs(self, text: str, purpose: str) -> list[str]:
        message = f"{purpose}:{text}".encode()
        return [hmac.digest(key, message, "sha256").hex() for key in self._mac_keys]
