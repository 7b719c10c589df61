"""Gives the resources and prompts of several servers one set of names, and finds whose one is.

A name stays as its server has it, unless it could also be another server's. Then it gets a prefix.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from mcp.shared.uri_template import InvalidUriTemplate, UriTemplate

from orchestrator.infra.clients.mcp import Feature


class Offer:
    """The names that one server offers: those it lists, and those that fit its templates."""

    def __init__(self, names: Iterable[str], templates: Iterable[str] = ()):
        templates = list(templates)
        self._names = frozenset([*names, *templates])
        self._templates = [(each.partition("{")[0], _parsed(each)) for each in templates]

    def __contains__(self, name: str) -> bool:
        return name in self._names or any(
            # The library cannot match every legal template, so such a one counts by its start.
            name.startswith(start) and (template.match(name) is not None if template else start)
            for start, template in self._templates
        )


def _parsed(template: str) -> UriTemplate | None:
    with suppress(InvalidUriTemplate):
        return UriTemplate.parse(template)
    return None


@dataclass(frozen=True)
class Namespace:
    feature: Feature
    offers: Mapping[str, Offer]
    """Keyed by server."""

    def prefix(self, server: str) -> str:
        if self.feature is Feature.PROMPTS:
            return f"{server}__"
        return f"orchestrator://{quote(server, safe='')}/"

    def readings(self, name: str) -> list[tuple[str, str]]:
        """Returns each server that the name may belong to, with that server's own name for it."""
        prefixed = [
            (s, name[len(p) :]) for s in self.offers if name.startswith(p := self.prefix(s))
        ]
        return prefixed or [(server, name) for server in self.offers]

    def owners(self, name: str) -> list[tuple[str, str]]:
        return [(server, own) for server, own in self.readings(name) if own in self.offers[server]]

    def public_name(self, server: str, name: str) -> str:
        return name if self.owners(name) == [(server, name)] else self.prefix(server) + name
