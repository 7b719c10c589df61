"""Encrypts the secret fields of a resource, and shows masks in their place."""

from typing import Any

from pydantic.alias_generators import to_camel

from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import JsonObject
from orchestrator.domain.masking import MASK
from orchestrator.domain.model import parse_model
from orchestrator.domain.principals import Principal
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.resources.resource import AnyResource, Spec
from orchestrator.infra.resources.tables import ResourceRow


class SecretFields:
    def __init__(self, resource: AnyResource, keyring: Keyring):
        self._resource = resource
        self._keyring = keyring

    def sealed(self, row: ResourceRow, spec: Spec) -> tuple[Spec, bytes | None]:
        """Returns the spec without its secrets, and the secrets encrypted."""
        secret_fields = self._resource.secret_fields
        hidden = {field: value for field in secret_fields if (value := getattr(spec, field))}
        plain = spec.model_copy(update={"id": row.id, **dict.fromkeys(secret_fields)})
        for outer, inner in self._resource.nested_secrets(spec):
            if value := _nested(spec, outer, inner):
                hidden[f"{outer}.{inner}"] = value
                plain = _with_nested(plain, outer, inner, MASK)
        if any(MASK in str(value) for value in hidden.values()):
            _refuse_masks(hidden, self._keyring.unseal(row.secrets))
        return plain, self._keyring.seal(hidden)

    def unsealed(self, row: ResourceRow) -> Spec:
        spec: Spec = row.spec
        hidden = self._keyring.unseal(row.secrets)
        for outer, inner in self._resource.nested_secrets(spec):
            if value := hidden.pop(f"{outer}.{inner}", None):
                spec = _with_nested(spec, outer, inner, value)
        return spec.model_copy(update=hidden)

    def masks(self, row: ResourceRow) -> JsonObject:
        """Returns each secret field that is set, with masks for its values."""
        return {
            to_camel(field): dict.fromkeys(value, MASK) if isinstance(value, dict) else MASK
            for field, value in self._keyring.unseal(row.secrets).items()
            if field in self._resource.secret_fields
        }

    def patched(self, row: ResourceRow, fields: JsonObject, actor: Principal) -> Spec:
        """Returns the row's spec with these fields. A mask among them keeps the stored secret."""
        resource, stored = self._resource, self.unsealed(row)
        current = stored.dump()
        kept = {f: current[f] for f in map(to_camel, resource.secret_fields) if f in current}
        unmasked = {f: _unmasked(fields.get(f, MASK), secret) for f, secret in kept.items()}
        spec: Spec = parse_model(resource.spec, current | fields | unmasked)
        for outer, inner in resource.nested_secrets(spec):
            if _nested(spec, outer, inner) == MASK:
                spec = _with_nested(spec, outer, inner, _nested(stored, outer, inner))
        moves = any(getattr(spec, f) != getattr(row.spec, f) for f in resource.address_fields)
        if moves and not actor.is_admin and any(fields.get(f) != unmasked[f] for f in kept):
            raise Invalid(
                f"A new address does not inherit secrets. Send `{', '.join(kept)}` again, or null."
            )
        return spec


def _refuse_masks(given: JsonObject, stored: JsonObject, place: tuple[str, ...] = ()) -> None:
    """Refuses a new secret with the mask in it. One that is stored already may stay."""
    for name, value in given.items():
        here = (*place, name) if place else tuple(map(to_camel, name.split(".")))
        before = stored.get(name)
        if isinstance(value, dict):
            _refuse_masks(value, before if isinstance(before, dict) else {}, here)
        elif MASK in str(value) and value != before:
            raise Invalid(
                f"`{'.'.join(here)}` is the mask that hides it, or has that in it. "
                f"Give the secret itself, without {MASK}.",
                place=here,
            )


def _nested(spec: Spec, outer: str, inner: str) -> Any:
    return getattr(getattr(spec, outer), inner, None)


def _with_nested(spec: Spec, outer: str, inner: str, value: Any) -> Spec:
    return spec.model_copy(update={outer: getattr(spec, outer).model_copy(update={inner: value})})


def _unmasked(given: Any, current: Any) -> Any:
    """Keeps the current secret wherever the client sent back the mask."""
    if isinstance(given, dict) and isinstance(current, dict):
        return {key: _unmasked(value, current.get(key)) for key, value in given.items()}
    return current if given == MASK else given
