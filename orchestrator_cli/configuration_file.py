"""Reads the file that `apply` takes, and maps the server's errors to its lines."""

import re
from collections.abc import Mapping
from pathlib import Path

from agentic_sdk import ApiError, Applied, PlatformClient
from agentic_sdk.cli.output import CommandError
from orchestrator.domain.json import Json, JsonObject
from orchestrator.infra.yaml_files import Document, Place, YamlError, load_file

_REFERENCE = re.compile(r"\$(?P<escaped>\$)?\{(?:(?P<name>[A-Za-z_][A-Za-z0-9_]*)\})?")


async def apply_file(
    client: PlatformClient,
    path: Path,
    variables: Mapping[str, str],
    *,
    dry_run: bool = False,
    prune: bool = False,
) -> Applied:
    try:
        document = load_file(path)
        resources = _expanded(document, _resources(document, prune), (), variables)
    except YamlError as error:
        raise CommandError(str(error), "invalid_file") from None
    try:
        return await client.apply(resources, dry_run=dry_run, prune=prune)
    except ApiError as error:
        if not error.place and error.status != 422:
            raise
        in_file = error.place[1:]  # The first item is the body's `resources` key.
        raise CommandError(str(document.error(in_file, error.detail)), error.code) from None


def _resources(document: Document, prune: bool) -> JsonObject:
    if not isinstance(document.value, dict):
        raise document.error((), "It must hold keys such as `agents:` and `tools:`, each a list.")
    resources = {}
    for name, items in document.value.items():
        if items is None and prune:
            raise document.error([name], f"To delete all {name}, write `{name}: []`.")
        if not isinstance(items, list | None):
            raise document.error([name], f"`{name}` must be a list. Start each item with `- `.")
        resources[name] = items or []
    return resources


def _expanded(document: Document, value: Json, place: Place, variables: Mapping[str, str]) -> Json:
    """Expands `${NAME}` in parsed values, so that a variable cannot change the file's structure."""

    def substitute(reference: re.Match[str]) -> str:
        if reference["escaped"]:
            return reference[0][1:]
        if not (name := reference["name"]):
            raise document.error(place, "Write a variable as ${NAME}, and a plain ${ as $${.")
        if name not in variables:
            raise document.error(place, f"The variable {name} is not set. Export it first.")
        return variables[name]

    match value:
        case str():
            return _REFERENCE.sub(substitute, value)
        case list():
            return [_expanded(document, v, (*place, n), variables) for n, v in enumerate(value)]
        case dict():
            return {k: _expanded(document, v, (*place, k), variables) for k, v in value.items()}
    return value
