"""OAuth failures. Their messages hold no token and no free text from a provider."""

import re

_CODE = re.compile(r"[a-z_]{1,40}")


class OAuthError(Exception):
    """The configuration or the provider's answer is wrong, so a retry will not help."""


class ProviderUnavailable(OAuthError):
    """A passing fault. The tokens may still be good, and must be kept."""

    def __init__(self, message: str, *, retry_after: float = 0):
        super().__init__(message)
        self.retry_after = retry_after


class GrantEnded(OAuthError):
    """The user must consent again."""


class ClientRejected(GrantEnded):
    """The provider does not know our client, or its secret."""


class ConsentRefused(OAuthError):
    pass


def safe_code(error: object) -> str:
    """Some providers put a sentence in `error`, and it may quote what we sent."""
    return error if isinstance(error, str) and _CODE.fullmatch(error) else "an unknown error"
