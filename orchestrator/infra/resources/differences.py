"""Lists the fields in which two specs differ, without their secrets."""

from collections.abc import Iterator

from orchestrator.domain.json import Json, Place, is_same, map_texts
from orchestrator.infra.resources.change import FieldChange
from orchestrator.infra.resources.concealment import Concealed, conceal, value_at
from orchestrator.infra.resources.resource import AnyResource, Spec


def changed_fields(
    resource: AnyResource, before: Spec | None, after: Spec, salt: str
) -> list[FieldChange]:
    """For a new object, lists the fields that do not have their defaults."""
    old = conceal(resource, before) if before else Concealed({}, {}, frozenset())
    values = after.model_dump(
        mode="json", by_alias=True, exclude_none=True, exclude_defaults=before is None
    )
    new = conceal(resource, after, map_texts(values, lambda _, text: text.removesuffix(salt)))
    return [
        FieldChange(
            path=list(place), before=value_at(old.shown, place), after=value_at(new.shown, place)
        )
        for place in _differing(old.values, values, ())
        if place != ("id",)
    ]


def _differing(old: Json, new: Json, place: Place) -> Iterator[Place]:
    if is_same(old, new):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differing(old.get(key), new.get(key), (*place, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new) and _nests(new):
        for index, (one, other) in enumerate(zip(old, new, strict=True)):
            yield from _differing(one, other, (*place, index))
    else:
        yield place


def _nests(items: list[Json]) -> bool:
    return any(isinstance(item, dict | list) for item in items)
