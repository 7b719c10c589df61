"""A spec's values beside what may be shown of them, for dry runs and exports."""

import re
from dataclasses import dataclass

from pydantic.alias_generators import to_camel

from orchestrator.domain.json import Json, JsonObject, Place, map_texts
from orchestrator.domain.masking import MASK, masked
from orchestrator.infra.resources.resource import AnyResource, Spec

ORIGIN = re.compile(r"https?://[^/?#@\s]+(?=[/?#]|$)", re.IGNORECASE)
_NAMES_A_CREDENTIAL = re.compile(r"((Bearer|Basic|Token) )?\{\{(secrets|env)\.[\w-]+\}\}")


@dataclass(frozen=True)
class Concealed:
    values: JsonObject
    shown: JsonObject
    """The same structure, with a mask wherever a secret may be."""
    sealed: frozenset[Place]
    """The texts that are stored encrypted, which even administrators cannot read."""


def conceal(resource: AnyResource, spec: Spec, values: JsonObject | None = None) -> Concealed:
    values = spec.dump() if values is None else values
    fields: list[Place] = [(to_camel(field),) for field in resource.secret_fields]
    fields += [tuple(map(to_camel, pair)) for pair in resource.nested_secrets(spec)]
    sealed = set()

    def hide(place: Place, text: str) -> str:
        if not any(place[: len(field)] == field for field in fields):
            return text
        secret = str(value_at(values, place))
        if _NAMES_A_CREDENTIAL.fullmatch(secret):
            return secret
        sealed.add(place)
        origin = place == ("url",) and ORIGIN.match(secret)
        return f"{origin[0]}/{MASK}" if origin else MASK

    shown = map_texts(masked(values), hide) if fields else masked(values)
    return Concealed(values, shown, frozenset(sealed))


def value_at(value: Json, place: Place) -> Json:
    for step in place:
        if isinstance(value, dict) and isinstance(step, str):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value
