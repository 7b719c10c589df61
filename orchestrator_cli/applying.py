"""Sends configuration files to the server, and maps its errors to their lines."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from agentic_sdk import ApiError, Applied, PlatformClient
from agentic_sdk.cli.output import CommandError
from orchestrator.infra.yaml_files import YamlError
from orchestrator_cli.configuration_file import Files, load_paths
from orchestrator_cli.variables import Variables

_OTHER_ITEM = re.compile(r"(?<=here and at )(\w+)\[(\d+)\]")


async def apply_paths(
    client: PlatformClient,
    paths: Sequence[Path],
    environment: Mapping[str, str],
    *,
    dry_run: bool = False,
    prune: bool = False,
) -> Applied:
    try:
        files = load_paths(paths, prune=prune)
        variables = Variables(files, environment)
        resources = variables.expand(dry_run)
    except YamlError as error:
        raise CommandError(str(error), "invalid_file") from None
    try:
        applied = await client.apply(
            resources, dry_run=dry_run, prune=prune, diff=dry_run, withheld=variables.withheld
        )
    except ApiError as error:
        if not error.place and error.status != 422:
            raise CommandError(variables.hidden_in(error.detail), error.code) from None
        in_files = error.place[1:]  # The first item is the body's `resources` key.
        detail = variables.explained(_with_locations(files, error.detail), in_files)
        raise CommandError(str(files.error(in_files, detail)), error.code) from None
    variables.hide(applied)
    return applied


def _with_locations(files: Files, detail: str) -> str:
    def location(found: re.Match[str]) -> str:
        items = files.resources.get(found[1], [])[int(found[2]) :]
        return items[0].location if items else found[0]

    return _OTHER_ITEM.sub(location, detail)
