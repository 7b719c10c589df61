"""`agentic release`: follows, resumes or cancels a release."""

import asyncio
import shlex
from functools import partial
from typing import Annotated

import typer

from agentic_sdk.cli import scores
from agentic_sdk.cli.agent_lookup import Name, require_agent
from agentic_sdk.cli.client import AsJson, call, retry_on_outage
from agentic_sdk.cli.output import CommandError, Part, print_json, progress, say, styled, truncate
from agentic_sdk.client import PlatformClient
from agentic_sdk.errors import ForbiddenError, PlatformError
from agentic_sdk.results import Release, Stage

Detach = Annotated[bool, typer.Option("--detach", help="Return once it is under way.")]

_POLL_SECONDS = 0.5
_FAILED_CASES_SHOWN = 5

app = typer.Typer(help="Follow, resume or cancel an agent's latest release.", no_args_is_help=True)


@app.command()
def follow(name: Name = None, as_json: AsJson = False) -> None:
    """Follow it to its end. Succeeds only if it goes live."""

    async def work(client: PlatformClient) -> Release:
        return await follow_release(client, await _latest(client, name))

    print_and_exit(call(work, as_json), False, as_json)


@app.command()
def resume(name: Name = None, detach: Detach = False, as_json: AsJson = False) -> None:
    """Take a halted release past the stage that failed."""

    async def work(client: PlatformClient) -> Release:
        release = await client.resume_release((await _latest(client, name))["id"])
        return release if detach else await follow_release(client, release)

    print_and_exit(call(work, as_json), detach, as_json)


@app.command()
def cancel(name: Name = None, as_json: AsJson = False) -> None:
    """End it. The live version stays, and takes back a canary's share."""

    async def work(client: PlatformClient) -> Release:
        return await client.cancel_release((await _latest(client, name))["id"])

    print_and_exit(call(work, as_json), True, as_json)


def state_of(release: Release) -> str:
    is_replaced = release["status"] == "promoted" and not release["isLive"]
    return "replaced" if is_replaced else release["status"]


async def require_none_underway(client: PlatformClient, agent_id: str) -> None:
    for release in await client.list_releases(agent_id, limit=1):
        if not release["finishedAt"]:
            raise CommandError(_outcome(release), "release_underway")


async def follow_release(client: PlatformClient, release: Release) -> Release:
    """Shows each stage as it changes, until the release ends or halts."""
    progress((f"Releasing version {release['version']} of {release['agentId']}", "bold"))
    poll = partial(client.get_release, release["id"], wait=_POLL_SECONDS)
    shown: dict[str, list[Part]] = {}
    try:
        while True:
            for stage in release["stages"]:
                if stage["status"] not in ("pending", "skipped"):
                    line = await retry_on_outage(partial(_line, client, stage))
                    if line != shown.get(stage["name"]):
                        shown[stage["name"]] = line
                        progress(*line)
            if release["status"] != "running":
                return release
            release = await retry_on_outage(poll)
    except (asyncio.CancelledError, PlatformError):
        progress(f"\n{_outcome(release)}")
        raise


def print_and_exit(release: Release, any_outcome: bool, as_json: bool) -> None:
    if as_json:
        print_json(release)
    else:
        say((_outcome(release), styled(release["status"])[1]))
    raise typer.Exit(0 if any_outcome or release["status"] == "promoted" else 1)


async def progress_of(client: PlatformClient, stage: Stage) -> str:
    """Returns the stage's detail, with evaluation progress or links to pending surfaces."""
    words = [truncate(stage["detail"] or "", 1000)]
    if stage["status"] == "running" and stage["name"] != "contract_check":
        for id in stage["evaluationIds"]:
            words.append(scores.progress_line(await client.get_evaluation(id)))
        if run_id := stage["runId"]:
            asked = await client.list_surfaces(run_id=run_id, status="pending")
            words += [f"{client.url}/surfaces/{surface['id']}" for surface in asked]
    return " ".join(words)


async def _line(client: PlatformClient, stage: Stage) -> list[Part]:
    status, style = styled(stage["status"])
    line: list[Part] = [f"  {stage['name']:<16}", (f"{status:<12}", style)]
    line.append(await progress_of(client, stage))
    if (stage["name"], status) == ("evaluation", "failed"):
        for id in stage["evaluationIds"]:
            line += [f"\n    {words}" for words in await _failed_cases(client, id)]
    return line


async def _failed_cases(client: PlatformClient, evaluation_id: str) -> list[str]:
    try:
        cases = await client.list_evaluated_cases(evaluation_id)
    except ForbiddenError as error:  # The agent's owner may not be allowed to read the dataset.
        return [error.detail]
    failed = [case for case in cases if case["passed"] is False]
    return [
        f"case {case['id']}: {truncate(' '.join(scores.failures(case)), 300)}"
        for case in failed[:_FAILED_CASES_SHOWN]
    ]


def _outcome(release: Release) -> str:
    name = shlex.quote(release["agentId"])
    subject = f"version {release['version']} of {release['agentId']}"
    or_cancel = f"or end it with `agentic release cancel {name}`."
    match release["status"]:
        case "promoted" if not release["isLive"]:
            return f"Promoted {subject}, which has since been replaced."
        case "promoted":
            return f"Promoted {subject}."
        case "running":
            return (
                f"The release of {subject} goes on. "
                f"Follow it with `agentic release follow {name}`, {or_cancel}"
            )
        case "halted":
            return (
                f"The release of {subject} is halted. "
                f"Go on regardless with `agentic release resume {name}`, {or_cancel}"
            )
        case "failed" if release["stages"][0]["status"] == "failed":
            return f"The release of {subject} did not start. See `agentic logs {name}`."
        case "failed":
            return f"The release of {subject} failed."
        case ending:
            return f"The release of {subject} was {ending.replace('_', ' ')}."


async def _latest(client: PlatformClient, name: str | None) -> Release:
    agent = await require_agent(client, name)
    if found := await client.list_releases(agent["id"], limit=1):
        return found[0]
    message = f"You have no release of {agent['id']}. Begin one with `agentic deploy`."
    raise CommandError(message, "not_found")
