"""Applies a description without its secrets: what the caller withholds keeps its stored value.

An auditor's dry run withholds every secret, even those that it sends. Its answer then depends only
on what auditors may read, so it cannot confirm a guess.
"""

import re
import secrets
from dataclasses import dataclass, field

from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import JsonObject, Place, map_texts
from orchestrator.domain.model import parse_model
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.concealment import Concealed, conceal, value_at
from orchestrator.infra.resources.resource import AnyResource, Spec

# A marker alone passes for most secrets. These fields, by the end of their names, need a form.
_FORMS = {
    "url": "https://{}.invalid",
    "issuer": "https://{}.invalid",
    "keyaddresses": "https://{}.invalid",
    "email": "{}@withheld.invalid",
    "sender": "{}@withheld.invalid",
    "bottoken": "xoxb-{}",
    "apptoken": "xapp-{}",
}


@dataclass
class Withheld:
    prefix: str | None
    """Followed by eight hex digits, it marks the place of a value that the caller does not have."""
    dry_run: bool
    for_auditor: bool
    salt: str = field(default_factory=lambda: secrets.token_hex(8))
    """Added to an auditor's possible secrets, so that none can equal another object's."""

    def __post_init__(self) -> None:
        self._marker = re.compile(f"{self.prefix}[0-9a-f]{{8}}" if self.prefix else "(?!)")
        forms = [
            self._marker.pattern.join(map(re.escape, form.split("{}"))) for form in _FORMS.values()
        ]
        self._stand_in = re.compile("|".join([*forms, self._marker.pattern]))

    @property
    def applies(self) -> bool:
        return bool(self.prefix) or self.for_auditor

    def with_stand_ins(self, body: JsonObject) -> JsonObject:
        """Gives each marker the form that its field is validated for."""

        def shape(place: Place, text: str) -> str:
            if not (found := self._marker.match(text)):
                return text
            name = [step for step in place if isinstance(step, str)][-1].lower().replace("_", "")
            form = next((form for end, form in _FORMS.items() if name.endswith(end)), "{}")
            is_whole = found.end() == len(text)
            return form.format(found[0]) + text[found.end() :] if is_whole or "/" in form else text

        return map_texts(body, shape) if self.prefix else body

    def filled(
        self, change: Change, resource: AnyResource, spec: Spec, stored: Spec | None
    ) -> Spec:
        """Returns the spec with the stored values in the places of those that are withheld."""
        if found := self._marker.search(f"{spec.id} {resource.key(spec)}"):
            raise Invalid(f"{found[0]} has no value, and says which {resource.noun} this is.")
        given = conceal(resource, spec)
        old = conceal(resource, stored) if stored else Concealed({}, {}, frozenset())
        not_compared = []

        def fill(place: Place, text: str) -> str:
            marker = self._marker.search(text)
            if marker and not self.for_auditor and not change.actor.is_admin:
                raise Invalid(f"{marker[0]} has no value.", place=place)
            if (kept := self._kept(place, text, given, old)) is not None:
                not_compared.append(".".join(map(str, place)))
                return kept
            if marker and not self.dry_run:
                raise Invalid(f"{marker[0]} has no value, and none is stored to keep.", place=place)
            if marker:  # A stand-in is no address, and no key.
                change.has_stand_ins, change.contacts_servers = True, False
            is_guess = self.for_auditor and value_at(given.shown, place) != text
            return text + self.salt if is_guess and place not in given.sealed else text

        values = map_texts(given.values, fill)
        if not_compared and stored and self.dry_run:
            change.not_compared += [f"{resource.name}/{stored.id} {each}" for each in not_compared]
        return spec if values == given.values else parse_model(resource.spec, values)

    def _kept(self, place: Place, text: str, given: Concealed, old: Concealed) -> str | None:
        stored, shown = value_at(old.values, place), str(value_at(old.shown, place))
        if not isinstance(stored, str):
            return None
        is_marked = bool(self._marker.search(text))
        if place in old.sealed or (self.for_auditor and shown != stored):
            # Only masks are compared, or the answer would tell how the secret begins.
            is_alike = self._fits(text, shown) or self._fits(
                str(value_at(given.shown, place)), shown
            )
            return stored if is_alike and (is_marked or self.for_auditor) else None
        return stored if is_marked and self._fits(text, stored) else None

    def _fits(self, pattern: str, text: str) -> bool:
        """Whether the text is the pattern, with anything in the places of its stand-ins."""
        first, *rest = self._stand_in.split(pattern)
        if not rest:
            return pattern == text
        at = len(first)
        for part in rest[:-1]:
            if (at := text.find(part, at)) < 0:
                return False
            at += len(part)
        return text.startswith(first) and text[at:].endswith(rest[-1])
