"""JSON Schema validation that fetches nothing and quotes no value."""

from itertools import islice

import jsonschema_rs

from orchestrator.domain.json import Json, JsonObject

_MOST_COMPLAINTS = 5


class Schema:
    def __init__(self, schema: JsonObject):
        """Raises ValueError if it is no JSON Schema, or refers to one elsewhere."""
        try:
            self._validator = jsonschema_rs.validator_for(schema, offline=True, mask="the value")
        except (jsonschema_rs.ValidationError, jsonschema_rs.ReferencingError) as error:
            raise ValueError(error.message) from None

    def complaint_about(self, value: Json) -> str | None:
        complaints = [
            f"/{'/'.join(map(str, error.instance_path))}: {error.message}"[:300]
            for error in islice(self._validator.iter_errors(value), _MOST_COMPLAINTS)
        ]
        return "; ".join(complaints) or None
