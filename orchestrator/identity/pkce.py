"""PKCE's S256 challenge (RFC 7636), for company sign-in and for the OAuth server."""

import base64
import hashlib


def challenge_of(verifier: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
