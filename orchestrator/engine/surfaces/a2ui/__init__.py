"""Builds A2UI v0.9 surfaces, validates those that agents send, and reads the answers."""

from orchestrator.engine.surfaces.a2ui.answers import answer_value, describe_answer
from orchestrator.engine.surfaces.a2ui.builders import (
    card,
    confirmation,
    for_schema,
    form,
    picker,
    text_input,
)
from orchestrator.engine.surfaces.a2ui.components import A2A_EXTENSION, MEDIA_TYPE, SUBMIT
from orchestrator.engine.surfaces.a2ui.escaping import visible
from orchestrator.engine.surfaces.a2ui.patterns import require_matches
from orchestrator.engine.surfaces.a2ui.pickers import require_choice
from orchestrator.engine.surfaces.a2ui.validation import (
    ids_with_buttons,
    normalise,
    surface_id_of,
    surface_ids,
)

__all__ = [
    "A2A_EXTENSION",
    "MEDIA_TYPE",
    "SUBMIT",
    "answer_value",
    "card",
    "confirmation",
    "describe_answer",
    "for_schema",
    "form",
    "ids_with_buttons",
    "normalise",
    "picker",
    "require_choice",
    "require_matches",
    "surface_id_of",
    "surface_ids",
    "text_input",
    "visible",
]
