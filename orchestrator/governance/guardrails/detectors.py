"""Finds secrets, personal data and patterns in text. Libraries are imported on first use."""

import re
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, get_args

from orchestrator.governance.guardrails.tables import GuardrailSpec, PersonalData

SCAN_SECONDS = 10

_SECRET = "|".join(
    [
        # Also matches a key that is truncated or still streaming, which is just as secret.
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?s:.*?)(?:-----END [A-Z ]+-----|\z)",
        r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
        r"\b(?:gh[pousr]_|github_pat_|npm_|hf_)\w{30,}",
        r"\b(?:glpat-|xox[abeprs]-|xapp-|hvs\.)[\w-]{20,}",
        r"\b(?:[sr]k_(?:live|test)_|whsec_)[\w+/=]{16,}",
        r"\bsk-[\w-]{32,}",
        r"\bAIza[\w-]{35}",
        r"\beyJ[\w-]{8,}\.[\w-]{2,}\.[\w-]{8,}",
        r"\b(?i:bearer) [\w.~+/-]{20,}=*",
    ]
)
_PASSWORD_IN_URL = r"://[^\s:/@\"]*:([^\s/@\"]+)@"
_LETTERS = r"\p{Latin}\p{Cyrillic}\p{Greek}"
_EMAIL = rf"[{_LETTERS}\d_][{_LETTERS}\d_.%+'-]*@(?:[{_LETTERS}\d-]+\.)+[{_LETTERS}]{{2,}}"
_CARD = r"\b[2-6]\d{3}(?:[ -]?\d){10}\d*(?:[ -]\d+)*\b"
_CARD_GROUPS = ([4, 4, 4, 4, 3], [4, 4, 4, 4], [4, 6, 5], [4, 6, 4], *([n] for n in range(14, 20)))
_IBAN_START = r"\b[A-Za-z]{2}\d\d"
# Includes trailing minutes, so that phonenumbers can tell a date and time from a phone number.
_PHONE = r"[+(]?\b\d[\d ().-]{5,200}\d\b(?::\d\d)?"
_LOOK_ALIKES = dict(zip("\u00a0\u2009\u202f\u2010\u2011\u2013", "   ---", strict=True))
# Larger groups would save more passes, but can outgrow the memory for RE2's fast matcher.
_PATTERNS_IN_A_GROUP = 20
_ESCAPE = re.compile(r"\\[\\nrt]")


class Finding(NamedTuple):
    start: int
    end: int
    kind: str


class ScreeningError(Exception):
    """A guardrail could not screen the content. The message says why and never quotes it."""


class Scan:
    """Runs one guardrail's detector over texts, within a time limit."""

    def __init__(self, spec: GuardrailSpec):
        self._spec = spec
        self._deadline = time.monotonic() + SCAN_SECONDS
        self._groups = _grouped(tuple(spec.patterns or ()))
        self._phones_in: dict[str, set[tuple[int, int]]] = {}

    def findings(self, text: str) -> list[Finding]:
        spec = self._spec
        # Text often contains JSON, where an escape such as `\n` would join the next word.
        plain = _ESCAPE.sub("  ", text)
        # A pattern may match the backslash itself, as in a Windows path, so search both forms.
        if spec.patterns:
            spans = {span for form in {text, plain} for span in self._pattern_spans(form)}
            return [Finding(start, end, "pattern") for start, end in sorted(spans) if end > start]
        text = plain
        for character, usual in () if text.isascii() else _LOOK_ALIKES.items():
            text = text.replace(character, usual)
        if spec.detector == "secrets":
            found = [*self._spans(_SECRET, text), *self._spans(_PASSWORD_IN_URL, text, group=1)]
            return [Finding(*span, "secret") for span in found]
        finders = {
            "email": self._emails,
            "phone": self._phones,
            "card": self._cards,
            "iban": self._ibans,
        }
        kinds = dict.fromkeys(spec.kinds or get_args(PersonalData))
        return [Finding(*span, kind) for kind in kinds for span in finders[kind](text)]

    def _spans(self, pattern: str, text: str, group: int = 0) -> Iterator[tuple[int, int]]:
        self._check_deadline()
        for match in _compiled(pattern).finditer(text):
            self._check_deadline()
            yield match.span(group)

    def _pattern_spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Searches for a pattern only if its group matches, which one pass over the text shows."""
        encoded = text.encode()
        for any_of, patterns in self._groups:
            self._check_deadline()
            if any_of is None or _compiled(any_of).search(encoded):
                for pattern in patterns:
                    yield from self._spans(pattern, text)

    def _check_deadline(self) -> None:
        if time.monotonic() > self._deadline:
            raise ScreeningError(f"it took over {SCAN_SECONDS} s")

    def _emails(self, text: str) -> Iterator[tuple[int, int]]:
        return self._spans(_EMAIL, text)

    def _cards(self, text: str) -> Iterator[tuple[int, int]]:
        """Finds card numbers, including those next to other digits such as an expiry date."""
        from stdnum import luhn

        for start, end in self._spans(_CARD, text):
            if text[max(start - 1, 0) : start] == "." and text[start - 2 : start - 1].isdigit():
                # These digits are the fractional part of a number.
                continue
            groups = re.split("[ -]", text[start:end])
            for first, group in enumerate(groups):
                self._check_deadline()
                for shape in _CARD_GROUPS if group[0] in "23456" else ():
                    card = groups[first : first + len(shape)]
                    if list(map(len, card)) == shape and luhn.is_valid("".join(card)):
                        yield start, start + len(" ".join(card))
                        break
                start += len(group) + 1

    def _ibans(self, text: str) -> Iterator[tuple[int, int]]:
        """Tries every possible end, because the words after an IBAN can look like part of it."""
        from stdnum import iban

        for start, _ in self._spans(_IBAN_START, text):
            for word in re.finditer("[A-Za-z0-9]+", text[start : start + 43]):
                end = start + word.end()
                if word.end() >= 15 and iban.is_valid(text[start:end], check_country=False):
                    yield start, end
                    break

    def _phones(self, text: str) -> Iterator[tuple[int, int]]:
        """The library is slow, so it sees each candidate once. Tables repeat their dates."""
        for start, end in self._spans(_PHONE, text):
            if _is_bare_number(candidate := text[start:end]):
                continue
            if candidate not in self._phones_in:
                self._phones_in[candidate] = _phone_spans(candidate, self._spec.phone_regions)
            yield from ((start + first, start + last) for first, last in self._phones_in[candidate])


def _phone_spans(candidate: str, regions: Sequence[str] | None) -> set[tuple[int, int]]:
    from phonenumbers import PhoneNumberMatcher

    return {
        (match.start, match.end)
        for region in (["US"] if regions is None else regions or ["ZZ"])
        for match in PhoneNumberMatcher(candidate, region)
        if not _is_bare_number(match.raw_string)
    }


def _is_bare_number(text: str) -> bool:
    """Bare digits are more likely to be an id or a timestamp than a phone number."""
    return text.replace(".", "", 1).isdigit()


def redacted(text: str, findings: Sequence[Finding]) -> str:
    pieces, done = [], 0
    for start, end, kind in sorted(findings, key=lambda each: (each.start, -each.end)):
        if start >= done:
            pieces += [text[done:start], f"[redacted {kind}]"]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def pattern_error(pattern: str) -> str | None:
    """Returns why the pattern cannot be used, or None if it is valid."""
    import re2

    try:
        if _compiled(pattern).fullmatch(""):
            return "matches an empty text. Make it need at least one character."
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        return f"is not valid RE2 ({cause}). RE2 has no lookaround and no backreferences."
    return None


def is_region(code: str) -> bool:
    from phonenumbers import SUPPORTED_REGIONS

    return code in SUPPORTED_REGIONS


@lru_cache(maxsize=1024)
def _grouped(patterns: tuple[str, ...]) -> list[tuple[str | None, tuple[str, ...]]]:
    """Splits patterns into groups, each with one pattern that matches where any of them does."""
    size = _PATTERNS_IN_A_GROUP
    groups = (patterns[first : first + size] for first in range(0, len(patterns), size))
    return [(_any_of(group), group) for group in groups]


def _any_of(patterns: Sequence[str]) -> str | None:
    joined = "|".join(f"(?:{pattern})" for pattern in patterns)
    # A quotation that \Q opens may last to its pattern's end, and would swallow the next pattern.
    return None if "\\Q" in joined or pattern_error(joined) else joined


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors, options.max_mem = False, 2 * 2**20
    return re2.compile(pattern, options)
