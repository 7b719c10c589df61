"""Reads a manifest, and the manifests in the same folder that it refers to."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from agentic_sdk import PlatformError
from agentic_sdk.files import MAX_MANIFEST_BYTES, file_error, is_manifest, read_text
from orchestrator.domain.json import Json, JsonObject
from orchestrator.infra.yaml_files import YamlError, load

_VERSION = re.compile(r"@(latest|\d+)$")


@dataclass(frozen=True)
class Manifest:
    path: Path
    text: str
    fields: JsonObject

    @property
    def id(self) -> str:
        return str(self.fields.get("id", ""))


@dataclass(frozen=True)
class ManifestSet:
    root: Manifest
    texts: dict[str, str]
    """The text of each manifest, by path."""
    unreadable: list[str]
    """The errors of unreadable files in the folder, if a referenced agent was not found."""


def read_with_dependencies(path: Path) -> ManifestSet:
    """Reads a manifest and its dependencies. The server resolves any that are not in the folder."""
    members = [root := _read(path)]
    neighbours, unreadable = _neighbours(path) if any(_references(root.fields)) else ({}, [])
    wanted = {root.id}
    for member in members:
        for id in sorted(set(_references(member.fields)) - wanted):
            wanted.add(id)
            if len(found := neighbours.get(id, [])) > 1:
                raise file_error(found[1].path, f"{found[0].path} has the id {id!r} too. Keep one.")
            members += found
    texts = {str(member.path): member.text for member in members}
    return ManifestSet(root, texts, unreadable if len(wanted) > len(members) else [])


def _read(path: Path) -> Manifest:
    text = read_text(path, MAX_MANIFEST_BYTES)
    try:
        fields = load(text, str(path)).value
    except YamlError as error:
        raise PlatformError(str(error), code="invalid_file") from None
    if not isinstance(fields, dict):
        raise file_error(
            path, "A manifest holds keys such as `id:` and `kind:`, and this has none."
        )
    return Manifest(path, text, fields)


def _neighbours(path: Path) -> tuple[dict[str, list[Manifest]], list[str]]:
    by_id, unreadable = defaultdict(list), []
    for other in sorted(filter(is_manifest, path.parent.iterdir())):
        try:
            manifest = _read(other)
            by_id[manifest.id].append(manifest)
        except PlatformError as error:
            unreadable.append(error.detail)
    return by_id, unreadable


def _references(agent: JsonObject) -> Iterator[str]:
    if isinstance(handoffs := agent.get("handoffs"), list):
        yield from map(str, handoffs)
    for key in ("steps", "branches", "tools", "tool", "spawnable"):
        listed: Json = agent.get(key)
        for item in listed if isinstance(listed, list) else [listed]:
            match item:
                case {"agent": dict(inline)} | {"definition": dict(inline)}:
                    yield from _references(inline)
                case {"ref": id} | {"agent": id} | {"agentId": id}:
                    yield _VERSION.sub("", str(id))
