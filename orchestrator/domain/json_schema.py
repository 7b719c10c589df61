"""JSON Schema validation that fetches no remote references and quotes no values in errors."""

from collections.abc import Iterable, Iterator
from itertools import islice

import jsonschema_rs

from orchestrator.domain.input_limits import has_more_values
from orchestrator.domain.json import Json, JsonObject

FORMATS_ARE_CHECKED = "Each `format` is checked."
"""The `$comment` of a schema from draft 7 or earlier, where a format is more than a hint."""

_MAX_ERRORS = 5
_MAX_EXPLAINED_VALUES = 5_000
_PATTERN_CHARACTERS = 50_000
_BYTES_FOR_PATTERNS = 256 * 2**20
_BYTES_FOR_ONE_PATTERN = 10 * 2**20
_SAMPLED_ITEMS = 20
_KEYWORDS_VALID_ON_A_SAMPLE = ("type", "required", "additionalProperties")
_TOO_LARGE_TO_EXPLAIN = (
    "/: the value does not fit the schema. "
    f"To learn where, send it with at most {_MAX_EXPLAINED_VALUES:,} values"
)


class Schema:
    def __init__(self, schema: JsonObject, *, pattern_bytes: int | None = None):
        """Raises ValueError if the schema is invalid, or has a remote reference."""
        limit = pattern_bytes or bytes_per_pattern(schema, _BYTES_FOR_PATTERNS)
        is_marked = isinstance(schema, dict) and schema.get("$comment") == FORMATS_ARE_CHECKED
        try:
            self._validator = jsonschema_rs.validator_for(
                schema,
                offline=True,
                validate_formats=is_marked or None,
                mask="the value",
                pattern_options=jsonschema_rs.FancyRegexOptions(size_limit=limit),
            )
        except (jsonschema_rs.ValidationError, jsonschema_rs.ReferencingError) as error:
            hint = ", or its patterns are too large" if '"regex"' in error.message else ""
            place = "".join(f"/{step}" for step in getattr(error, "instance_path", ()))
            where = f" (at {place:.200})" if place else ""
            raise ValueError(error.message[:300] + where + hint) from None

    def accepts(self, value: Json) -> bool:
        return self._validator.is_valid(value)

    def complaint_about(self, value: Json) -> str | None:
        if self.accepts(value):
            return None
        complaints = [
            f"/{'/'.join(map(str, error.instance_path))}: {error.message}"[:300]
            for error in islice(self._errors_in(value), _MAX_ERRORS)
        ]
        return "; ".join(complaints) or _TOO_LARGE_TO_EXPLAIN

    def _errors_in(self, value: Json) -> Iterable[jsonschema_rs.ValidationError]:
        """Validates a sample of a large value, since the library builds all errors up front."""
        if not has_more_values(value, _MAX_EXPLAINED_VALUES):
            return self._validator.iter_errors(value)
        if has_more_values(sample := _with_short_lists(value), _MAX_EXPLAINED_VALUES):
            return ()
        errors = self._validator.iter_errors(sample)
        return (
            e for e in errors if e.schema_path and e.schema_path[-1] in _KEYWORDS_VALID_ON_A_SAMPLE
        )


def bytes_per_pattern(schemas: Json, total: int) -> int:
    """Divides a memory budget among the regular expressions in the schemas.

    Ten characters of a pattern can compile to megabytes. The library's limit applies to each part
    of a pattern, and a large part needs a `{` or a `\\p`.
    """
    patterns = list(_patterns_in(schemas))
    if sum(map(len, patterns)) > _PATTERN_CHARACTERS:
        raise ValueError(f"patterns may have {_PATTERN_CHARACTERS:,} characters in all")
    parts = sum(1 + p.count("{") + p.lower().count("\\p") for p in patterns)
    return max(1, min(_BYTES_FOR_ONE_PATTERN, total // max(1, parts)))


def _patterns_in(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(pattern := value.get("pattern"), str):
            yield pattern
        if isinstance(by_pattern := value.get("patternProperties"), dict):
            yield from by_pattern
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _patterns_in(each)


def _with_short_lists(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _with_short_lists(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_short_lists(each) for each in value[:_SAMPLED_ITEMS]]
    return value
