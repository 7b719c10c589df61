"""Gives stand-ins to unset variables in secrets and addresses, on which no decision depends."""

import re
from collections.abc import Mapping

from orchestrator.domain.json import Json, Place, digest, map_texts
from orchestrator_cli.configuration_file import Item

_UNSET = re.compile("\0(\\w+)\0")
_ADDRESSES = {"url", "agUiUrl", "a2aUrl", "baseUrl", "tokenUrl", "keyAddresses"}
_NOT_DECIDING = {
    *("headers", "secret", "auth", "http"),
    *("container", "config", "manifest", "description"),
}


def with_stand_ins(item: Item, variables: Mapping[str, str]) -> Json:
    """Expands the item. Raises YamlError for an unset variable that could change a decision."""

    def stand_in(found: re.Match[str], place: Place) -> str:
        keys = [key for key in place if isinstance(key, str)] or [""]
        if keys[-1] in _ADDRESSES and keys[0] != "inputSchema":
            if found.start() == 0:
                return f"https://{digest(found[1])[:16]}.invalid"
            return "1" if found.string[found.start() - 1] == ":" else digest(found[1])[:16]
        if keys == ["email"]:
            return "unset@unset.invalid" if found[0] == found.string else "unset"
        if keys[0] == "container" and keys[-1] == "image":
            return "unset"
        if keys[0] in _NOT_DECIDING:
            return digest(found[1])[:44]  # As base64, this also passes for a signing secret.
        raise item.error(
            place, f"The variable {found[1]} is not set, and may change a decision. Export it."
        )

    def fill(place: Place, text: str) -> str:
        return _UNSET.sub(lambda found: stand_in(found, place), text)

    return map_texts(item.expanded(variables, lambda name: f"\0{name}\0"), fill)
