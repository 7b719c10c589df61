"""Writes an exported configuration as YAML, in files that `apply` can read."""

import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import SafeRepresenter

from agentic_sdk.cli.output import CommandError
from orchestrator.domain.json import Json
from orchestrator.infra.yaml_files import MAX_BYTES, MAX_VALUES

Resources = Mapping[str, Sequence[Any]]


class _Representer(SafeRepresenter):
    def represent_text(self, text: str) -> ScalarNode:
        style = None
        if not text.isprintable():
            lines = text.removesuffix("\n").split("\n")
            is_block = all(line.isprintable() and line == line.rstrip() for line in lines)
            style = "|" if is_block and lines[0][:1].strip() and lines[-1] else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Representer.add_representer(str, _Representer.represent_text)


def one_file(resources: Resources) -> bytes:
    content = b"\n".join(_dumped({name: items}) for name, items in resources.items())
    if len(content) > MAX_BYTES or _count(dict(resources)) > MAX_VALUES:
        raise CommandError("It is too large for one file. Add --to FOLDER.", "too_large")
    return content


def write_folder(resources: Resources, folder: Path) -> int:
    """Returns the number of files."""
    files = {
        f"{name}.yaml" if len(parts) == 1 else f"{name}-{number:03}.yaml": content
        for name, items in resources.items()
        for parts in [list(_parts(name, items))]
        for number, content in enumerate(parts, 1)
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(not each.name.startswith(".") for each in folder.iterdir()):
            raise CommandError(f"{folder} is not empty. Name a new folder.", "already_exists")
        for name, content in files.items():
            (folder / name).write_bytes(content)
    except OSError as error:
        raise CommandError(f"{folder}: {error.strerror}. Check the path.", "invalid") from None
    return len(files)


def _parts(name: str, items: Sequence[Any]) -> Iterator[bytes]:
    heading = f"{name}:\n".encode()
    part, values = bytearray(), 0
    for item in items:
        content, count = _dumped({name: [item]}).removeprefix(heading), _count(item)
        # Half of each limit leaves room for edits.
        if part and (len(part) + len(content) > MAX_BYTES / 2 or values + count > MAX_VALUES / 2):
            yield heading + part
            part, values = bytearray(), 0
        part += content
        values += count
    yield heading + part


def _count(value: Json | Resources) -> int:
    """Counts as the loader does, which includes keys."""
    if isinstance(value, dict):
        return 1 + sum(1 + _count(each) for each in value.values())
    return 1 + sum(map(_count, value)) if isinstance(value, list) else 1


def _dumped(resources: Resources) -> bytes:
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Representer
    yaml.default_flow_style, yaml.width = False, MAX_BYTES
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(resources, content := io.BytesIO())
    return content.getvalue()
