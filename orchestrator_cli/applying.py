"""Sends configuration files to the server, and maps its errors to their lines."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from agentic_sdk import ApiError, Applied, PlatformClient
from agentic_sdk.cli.output import CommandError
from orchestrator.infra.yaml_files import YamlError
from orchestrator_cli.configuration_file import load_paths


async def apply_paths(
    client: PlatformClient,
    paths: Sequence[Path],
    variables: Mapping[str, str],
    *,
    dry_run: bool = False,
    prune: bool = False,
) -> Applied:
    try:
        files = load_paths(paths, prune=prune)
        resources = {
            name: [item.expanded(variables) for item in items]
            for name, items in files.resources.items()
        }
    except YamlError as error:
        raise CommandError(str(error), "invalid_file") from None
    try:
        return await client.apply(resources, dry_run=dry_run, prune=prune)
    except ApiError as error:
        if not error.place and error.status != 422:
            raise
        in_files = error.place[1:]  # The first item is the body's `resources` key.
        raise CommandError(str(files.error(in_files, error.detail)), error.code) from None
