"""The `orchestrator run` command."""

import asyncio
import shlex
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentic_sdk import ApiError, PlatformClient, Run, Surface
from agentic_sdk.cli.client import AsJson, exit_on_error
from agentic_sdk.cli.local import DATA_DIR_VARIABLE, find_platform
from agentic_sdk.cli.output import CommandError, note
from agentic_sdk.client.runs import Input
from agentic_sdk.embedding.child import Server, run_server
from agentic_sdk.embedding.environment import child_environment
from orchestrator.domain.json import InexactNumber, parse_exact
from orchestrator_cli.commands import runs
from orchestrator_cli.terminal.prompts import prompt_for_answer

if TYPE_CHECKING:
    from orchestrator_cli.manifest_files import ManifestSet


def run(
    file: Annotated[Path, typer.Argument(help="The agent's manifest.")],
    text: Annotated[str, typer.Argument(help="Your message, or JSON for an `inputSchema`.")],
    session: runs.SessionId = None,
    data_dir: Annotated[
        Path | None, typer.Option(help="Where a server that it starts keeps sessions and runs.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a manifest: on the configured or running server, or else on one of its own."""
    from orchestrator_cli.manifest_files import read_with_dependencies  # YAML is slow to import.

    async def work() -> Run:
        manifests = read_with_dependencies(file)
        async with AsyncExitStack() as stack:
            other_dir = data_dir
            if not (platform := find_platform(data_dir)):
                own = await stack.enter_async_context(
                    _own_server(manifests, data_dir, session, as_json)
                )
                other_dir = Path(own.data_dir)
            client = PlatformClient(*(platform or (own.url, own.token)))
            await stack.enter_async_context(client)

            async def on_pending(surface: Surface) -> None:
                if other_dir:
                    export = f"export {DATA_DIR_VARIABLE}={shlex.quote(str(other_dir.absolute()))}"
                    note(f"To answer from another terminal, first: {export}")
                await prompt_for_answer(client, surface)

            agent_id = await _import(client, manifests)
            started = await runs.start_run(
                client, agent_id, _input(manifests, text), session_id=session
            )
            try:
                return await runs.follow(client, started["id"], as_json, on_pending)
            except asyncio.CancelledError:
                if platform:
                    runs.show_reattach_hint(started["id"])
                else:
                    # Otherwise the run would resume when that data directory is next used.
                    await client.cancel_run(started["id"])
                raise

    with exit_on_error(as_json):
        ended = asyncio.run(work())
    raise runs.exit_for(ended)


def _own_server(
    manifests: "ManifestSet", data_dir: Path | None, session: str | None, as_json: bool
) -> AbstractAsyncContextManager[Server]:
    if session and not data_dir:
        raise CommandError(
            "No orchestrator is running to keep that session. Add --data-dir, or start "
            "`orchestrator serve`.",
            "no_server",
        )
    if not as_json:
        note("No orchestrator is running. Starting one for this run…")
    return run_server(data_dir, child_environment(manifests.texts.values(), {}))


async def _import(client: PlatformClient, manifests: "ManifestSet") -> str:
    """Imports the manifests, and returns the id of the agent to run."""
    try:
        imported = await client.import_agents(texts=manifests.texts)
    except ApiError as error:
        if error.code != "unknown_reference" or not manifests.unreadable:
            raise
        causes = [
            error.detail,
            "It may be in a file that could not be read:",
            *manifests.unreadable,
        ]
        raise CommandError("\n".join(causes), error.code) from None
    return imported["agents"][0]["id"]


def _input(manifests: "ManifestSet", text: str) -> Input:
    """Parses the text as JSON if the agent has an `inputSchema`. Otherwise it stays text."""
    if manifests.root.fields.get("inputSchema"):
        try:
            fields = parse_exact(text)
        except InexactNumber as error:
            raise typer.BadParameter(f"the input is not usable: {error}") from None
        except ValueError:
            return text
        if isinstance(fields, dict):
            return fields
    return text
