"""JSON Schema validation that fetches nothing and quotes no value."""

from collections.abc import Iterable
from itertools import islice

import jsonschema_rs

from orchestrator.domain.input_limits import has_more_values
from orchestrator.domain.json import Json, JsonObject

_MOST_COMPLAINTS = 5
_MOST_VALUES = 5_000
_SAMPLED_ITEMS = 20
_TRUE_OF_A_SAMPLE = ("type", "required", "additionalProperties")
_TOO_LARGE_TO_EXPLAIN = (
    "/: the value does not fit the schema. "
    f"To learn where, send it with at most {_MOST_VALUES:,} values"
)


class Schema:
    def __init__(self, schema: JsonObject):
        """Raises ValueError if it is no JSON Schema, or refers to one elsewhere."""
        try:
            self._validator = jsonschema_rs.validator_for(schema, offline=True, mask="the value")
        except (jsonschema_rs.ValidationError, jsonschema_rs.ReferencingError) as error:
            raise ValueError(error.message) from None

    def complaint_about(self, value: Json) -> str | None:
        if self._validator.is_valid(value):
            return None
        complaints = [
            f"/{'/'.join(map(str, error.instance_path))}: {error.message}"[:300]
            for error in islice(self._errors_in(value), _MOST_COMPLAINTS)
        ]
        return "; ".join(complaints) or _TOO_LARGE_TO_EXPLAIN

    def _errors_in(self, value: Json) -> Iterable[jsonschema_rs.ValidationError]:
        """The library builds every error before it yields one, so it gets only small values."""
        if not has_more_values(value, _MOST_VALUES):
            return self._validator.iter_errors(value)
        if has_more_values(sample := _with_short_lists(value), _MOST_VALUES):
            return ()
        errors = self._validator.iter_errors(sample)
        return (e for e in errors if e.schema_path and e.schema_path[-1] in _TRUE_OF_A_SAMPLE)


def _with_short_lists(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _with_short_lists(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_short_lists(each) for each in value[:_SAMPLED_ITEMS]]
    return value
