"""Removes known secrets from a server's responses, including their common encodings."""

import base64
import html
import json
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

from orchestrator.domain.json import Json
from orchestrator.domain.model import M

REDACTED = "[redacted]"
MIN_LENGTH = 6
# A shorter secret can be part of an ordinary word or number by chance.
_UNMISTAKABLE_LENGTH = 16
_AFTER_ESCAPE = r"(?<=%[0-9A-Fa-f]{2})|(?<=\\[nrt])|(?<=\\u\w{4})"
# A decimal point does not end a token.
_TOKEN_START = rf"(?:(?<![A-Za-z0-9])(?<!\d\.(?=\d))|{_AFTER_ESCAPE})"
_TOKEN_END = r"(?![A-Za-z0-9])(?!(?<=\d)\.\d)"

_ESCAPE = re.compile("%[0-9A-F]{2}")
_URL_SAFE = str.maketrans("+/", "-_")
# Go and PHP escape these characters in JSON.
_CAUTIOUS_JSON = (
    str.maketrans({"<": r"\u003c", ">": r"\u003e", "&": r"\u0026"}),
    str.maketrans({"/": r"\/"}),
)


def replace_secret(text: str, secret: str, mark: str = REDACTED) -> str:
    """Replaces a secret in the text. A short one is replaced only where it is a whole token."""
    if len(secret) >= _UNMISTAKABLE_LENGTH or secret not in text:
        return text.replace(secret, mark)
    return re.sub(_TOKEN_START + re.escape(secret) + _TOKEN_END, mark, text)


class Scrubber:
    def __init__(self) -> None:
        self._spellings: list[str] = []
        self._fragments: set[str] = set()
        """Encodings that can occur inside longer hex or base64 text, rather than as a token."""

    def remember(self, secret: str) -> None:
        if len(secret) >= MIN_LENGTH and secret not in self._spellings:
            self._fragments.update(_encodings(secret))
            # Sort longest first, so that a secret that contains another is removed whole.
            spellings = {*self._spellings, *_spellings(secret), *self._fragments}
            self._spellings = sorted(spellings, key=len, reverse=True)

    def text(self, text: str) -> str:
        for spelling in self._spellings:
            is_fragment = spelling in self._fragments
            text = (
                text.replace(spelling, REDACTED) if is_fragment else replace_secret(text, spelling)
            )
        return text

    def json(self, value: Json) -> Json:
        match value:
            case str():
                return self.text(value)
            case int() if self.text(str(value)) != str(value):
                return REDACTED
            case list():
                return [self.json(item) for item in value]
            case dict():
                return {self.text(key): self.json(item) for key, item in value.items()}
        return value

    def fields(self, model: M) -> M:
        if not self._spellings:
            return model
        return model.model_copy(update={name: self.json(value) for name, value in model})


def _spellings(secret: str) -> Iterator[str]:
    yield from (secret, repr(secret)[1:-1])
    for entity in ("&#x27;", "&#39;", "'"):
        yield html.escape(secret).replace("&#x27;", entity)
    yield html.escape(secret, quote=False)
    for ascii_only in (True, False):
        quoted = json.dumps(secret, ensure_ascii=ascii_only)[1:-1]
        yield from (quoted, json.dumps(quoted, ensure_ascii=ascii_only)[1:-1])
        yield from (quoted.translate(table) for table in _CAUTIOUS_JSON)
    for encoded in (quote_plus(secret), *(quote(secret, safe) for safe in ("", "/", "!*'()"))):
        yield from (encoded, quote(encoded), _ESCAPE.sub(lambda m: m[0].lower(), encoded))


def _encodings(secret: str) -> Iterator[str]:
    raw = secret.encode()
    yield from (raw.hex(), raw.hex().upper())
    for encoded in _in_base64(raw):
        yield from (encoded, encoded.translate(_URL_SAFE), quote(encoded, ""))


def _in_base64(raw: bytes) -> Iterator[str]:
    """Yields the base64 forms of a secret.

    Inside longer data it can start at any of three offsets. The end characters are dropped there,
    because they depend on the neighbouring bytes.
    """
    yield base64.b64encode(raw).decode()
    for offset, mixed in enumerate((0, 2, 3)):
        yield base64.b64encode(bytes(offset) + raw).decode()[mixed : (offset + len(raw)) * 4 // 3]
