"""The `orchestrator artifacts` commands."""

import sys
from contextlib import aclosing
from pathlib import Path
from typing import Annotated, Literal

import typer

from agentic_sdk import Artifact, PlatformClient
from agentic_sdk.cli import output
from agentic_sdk.cli.client import AsJson, Limit, call
from agentic_sdk.cli.output import CommandError, local_time, print_json, say

app = typer.Typer(help="Upload files, and get those that runs made.", no_args_is_help=True)

ArtifactId = Annotated[str, typer.Argument(metavar="ARTIFACT", help="The artifact's id.")]


@app.command()
def upload(
    file: Annotated[Path, typer.Argument(help="The file to upload, as it is.")],
    media_type: Annotated[
        str | None, typer.Option("--type", help="Its media type, if its name does not tell.")
    ] = None,
    ttl: Annotated[
        int | None, typer.Option(metavar="SECONDS", min=1, help="Delete it after this long.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Upload a file, and print the id by which messages name it."""
    made = call(lambda c: c.upload_artifact(file, media_type=media_type, ttl_seconds=ttl), as_json)
    if as_json:
        print_json(made)
    else:
        say(made["id"])


@app.command("list")
def list_artifacts(
    run: Annotated[str | None, typer.Option(metavar="ID", help="What one run made.")] = None,
    purpose: Annotated[
        Literal["input", "output", "tool_result"] | None, typer.Option(help="Only of this kind.")
    ] = None,
    limit: Limit = 20,
    as_json: AsJson = False,
) -> None:
    """List artifacts, newest first."""
    found = call(lambda c: c.list_artifacts(run_id=run, purpose=purpose, limit=limit + 1), as_json)
    if as_json:
        print_json(found[:limit])
    else:
        headings = ("ARTIFACT", "PURPOSE", "TYPE", "BYTES", "MADE", "NAME")
        output.table(headings, [_row(each) for each in found[:limit]], empty="No artifacts.")
    output.note_if_truncated(found, limit)


def _row(artifact: Artifact) -> tuple[str, ...]:
    return (
        artifact["id"],
        artifact["purpose"],
        artifact["mediaType"],
        f"{artifact['sizeBytes']:,}",
        local_time(artifact["createdAt"]),
        output.truncate(artifact["filename"] or "", 60),
    )


@app.command()
def download(
    artifact_id: ArtifactId,
    # A tool or an agent may have chosen the artifact's own name, so that never picks the path.
    path: Annotated[Path, typer.Argument(help="The file to write, or - for standard output.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Save an artifact's content."""

    async def save(client: PlatformClient) -> None:
        if str(path) == "-":
            return await _print(client, artifact_id)
        if path.is_file() and not force:
            raise CommandError(f"{path} exists. Choose another path, or add --force.", "exists")
        await client.download_artifact(artifact_id, path)
        return say(f"Saved {path}.")

    call(save, False)


async def _print(client: PlatformClient, artifact_id: str) -> None:
    if sys.stdout.isatty():
        cause = "A file's bytes can control a terminal. Give a path, or pipe it to a program."
        raise CommandError(cause, "terminal")
    async with aclosing(client.stream_artifact(artifact_id)) as blocks:
        async for block in blocks:
            sys.stdout.buffer.write(block)


@app.command()
def delete(artifact_id: ArtifactId) -> None:
    """Delete an artifact for good."""
    call(lambda client: client.delete_artifact(artifact_id), False)
    say(f"Deleted the artifact {artifact_id}.")
