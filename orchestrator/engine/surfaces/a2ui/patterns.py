"""Checks a form's regular expressions with RE2, which never backtracks, as the Portal does."""

import re
from collections.abc import Iterator
from typing import Any

import re2

from orchestrator.domain.json import Json, JsonObject, as_text
from orchestrator.infra.templates import ABSENT, Path, look_up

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
        if len(pattern) > MAX_CHARACTERS or not _compiled(pattern):
            raise ValueError(
                f"a pattern in the component {id!r} cannot be evaluated; write it in RE2's syntax, "
                f"with no lookaround or backreference, in at most {MAX_CHARACTERS} characters"
            )


def require_matches(envelopes: list[JsonObject], action: str, context: JsonObject) -> None:
    """Checks an answer that may have bypassed a renderer. Its ValueError quotes no value."""
    for update in (each["updateComponents"] for each in envelopes if "updateComponents" in each):
        events = (each.get("action", {}).get("event", {}) for each in update["components"])
        sent = {
            _steps(binding["path"]): context[key]
            for event in events
            if event.get("name") == action
            for key, binding in event.get("context", {}).items()
            if key in context and isinstance(binding, dict) and "path" in binding
        }
        for component in update["components"]:
            if "action" in component and component["action"].get("event", {}).get("name") != action:
                continue
            for check in component.get("checks", ()):
                if not _passes(check.get("condition"), sent):
                    name = component.get("label")
                    name = name if isinstance(name, str) else component["id"]
                    raise ValueError(f"{name[:100]!r} does not have the format that it asks for")


def _passes(condition: Json, sent: dict[Path, Json]) -> bool:
    """A field that is empty, or that the action does not send, has nothing to match."""
    match condition:
        case {"call": "and", "args": {"values": list(conditions)}}:
            return all(_passes(each, sent) for each in conditions)
        case {"call": "regex", "args": {"value": {"path": str(pointer)}, "pattern": str(pattern)}}:
            path = _steps(pointer)
            found = (look_up(path[len(p) :], v) for p, v in sent.items() if path[: len(p)] == p)
            texts = (as_text(each) for each in found if each not in (ABSENT, None, ""))
            return all((regex := _compiled(pattern)) and regex.search(text) for text in texts)
    return True


def _steps(pointer: str) -> Path:
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/") if step)


def _patterns_in(value: Json) -> Iterator[str]:
    match value:
        case {"call": "regex", "args": {"pattern": str(pattern)}}:
            yield pattern
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _patterns_in(part)


def _compiled(pattern: str) -> Any:
    """Returns None if RE2 cannot compile the pattern."""
    options = re2.Options()
    options.log_errors = False
    options.max_mem = 2**20  # so that nested repeats fail quickly
    # JavaScript writes a code point as \u00e9, and RE2 as \x{00e9}.
    source = _ESCAPE.sub(lambda m: rf"\x{{{m['code']}}}" if m["code"] else m[0], pattern)
    try:
        return re2.compile(source, options)
    except re2.error:
        return None
