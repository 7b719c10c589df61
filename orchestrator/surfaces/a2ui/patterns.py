"""A form's regular expressions. The Portal evaluates them with RE2, which never backtracks."""

import re
from collections.abc import Iterator

import re2

from orchestrator.domain.json import Json, JsonObject

MAX_CHARACTERS = 500
MAX_PATTERNS = 200

_ESCAPE = re.compile(r"\\(?:u(?P<code>[0-9a-fA-F]{4})|.)", re.DOTALL)


def with_pattern_as_check(component: JsonObject) -> JsonObject:
    """The catalog allows `validationRegexp`, but its renderer evaluates only `checks`."""
    if component.get("component") != "TextField" or not component.get("validationRegexp"):
        return component
    field = dict(component)
    pattern = field.pop("validationRegexp")
    matches = {"call": "regex", "args": {"value": field.get("value", ""), "pattern": pattern}}
    check = {"condition": matches, "message": "This does not have the expected format."}
    return field | {"checks": [*field.get("checks", []), check]}


def require_usable_patterns(components: list[JsonObject]) -> None:
    """Raises ValueError, which names the component."""
    users = {pattern: each["id"] for each in components for pattern in _patterns_in(each)}
    if len(users) > MAX_PATTERNS:
        raise ValueError(f"a surface may have {MAX_PATTERNS} different patterns")
    for pattern, id in users.items():
        if len(pattern) > MAX_CHARACTERS or not _compiles(pattern):
            raise ValueError(
                f"a pattern in the component {id!r} cannot be evaluated; write it in RE2's syntax, "
                f"with no lookaround or backreference, in at most {MAX_CHARACTERS} characters"
            )


def _patterns_in(value: Json) -> Iterator[str]:
    match value:
        case {"call": "regex", "args": {"pattern": str(pattern)}}:
            yield pattern
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _patterns_in(part)


def _compiles(pattern: str) -> bool:
    options = re2.Options()
    options.log_errors = False
    options.max_mem = 2**20  # so that nested repeats fail quickly
    # JavaScript writes a code point as \u00e9, and RE2 as \x{00e9}.
    source = _ESCAPE.sub(lambda m: rf"\x{{{m['code']}}}" if m["code"] else m[0], pattern)
    try:
        re2.compile(source, options)
    except re2.error:
        return False
    return True
