"""Gives stand-ins to unset variables in secrets and addresses, on which no decision depends."""

import re
from collections.abc import Mapping

from orchestrator.domain.json import Json, digest
from orchestrator.infra.yaml_files import Place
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

    def fill(value: Json, place: Place) -> Json:
        match value:
            case str():
                return _UNSET.sub(lambda found: stand_in(found, place), value)
            case list():
                return [fill(each, (*place, n)) for n, each in enumerate(value)]
            case dict():
                return {key: fill(each, (*place, key)) for key, each in value.items()}
        return value

    return fill(item.expanded(variables, lambda name: f"\0{name}\0"), ())
