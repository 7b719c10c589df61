"""The `orchestrator runs` commands."""

import json
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, Unpack

import typer

from agentic_sdk import ApiError, PlatformClient, Run, Surface
from agentic_sdk.cli import output
from agentic_sdk.cli.client import AsJson, Limit, call
from agentic_sdk.cli.output import CommandError, local_time, print_json, say
from agentic_sdk.client.runs import Input, RunOptions
from orchestrator_cli.attachments import with_files
from orchestrator_cli.commands.audit import Since, Until
from orchestrator_cli.terminal import timeline
from orchestrator_cli.terminal.prompts import prompt_for_answer
from orchestrator_cli.terminal.watching import as_text, last_result, watch_run

app = typer.Typer(help="Start, watch and steer runs.", no_args_is_help=True)

RunId = Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")]
SessionId = Annotated[
    str | None, typer.Option(metavar="ID", help="Continue this conversation, or begin it.")
]
Detach = Annotated[bool, typer.Option("--detach", help="Print the run's id and leave.")]
_LONGEST_RESULT = 2000
_EXIT_CODES = {"completed": 0, "cancelled": 3}
EXIT_CODES_HELP = "Exits with 0 if the run completes, 1 if it fails and 3 if it is cancelled."


@app.command(epilog=EXIT_CODES_HELP)
def start(
    agent: Annotated[str, typer.Argument(help="The agent's id or name.")],
    text: Annotated[str, typer.Argument(help="Your message.")],
    files: Annotated[
        list[Path] | None,
        typer.Option("--file", "-f", metavar="PATH", help="Attach a file. May be repeated."),
    ] = None,
    session: SessionId = None,
    if_busy: Annotated[
        Literal["reject", "enqueue", "interrupt"],
        typer.Option(help="What to do if the session has a live run."),
    ] = "reject",
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Send an agent a message, and watch what it does."""

    async def send(client: PlatformClient) -> Run:
        input = await with_files(client, text, files or [])
        return await start_run(client, agent, input, session_id=session, if_busy=if_busy)

    _watch_or_leave(call(send, as_json), detach, as_json)


@app.command(epilog=EXIT_CODES_HELP)
def retry(run_id: RunId, detach: Detach = False, as_json: AsJson = False) -> None:
    """Go on from where a failed run stopped, as a new run that repeats no call."""
    _watch_or_leave(call(lambda client: client.retry_run(run_id), as_json), detach, as_json)


def _watch_or_leave(run: Run, detach: bool, as_json: bool) -> None:
    if not detach:
        watch(run["id"], as_json)
    elif as_json:
        print_json(run)
    else:
        say(run["id"])


async def start_run(
    client: PlatformClient, agent: str, input: Input, **options: Unpack[RunOptions]
) -> Run:
    try:
        return await client.start_run(agent, input, **options)
    except ApiError as error:
        if error.code != "missing_handler":
            raise
        cause = error.detail.partition(" Pass the SDK")[0]
        raise CommandError(
            f"{cause} A terminal cannot serve `local` or `client` tools. Run the agent from a "
            "program that has the function, or make it an `mcp` or `http` tool.",
            error.code,
        ) from None


@app.command(epilog=EXIT_CODES_HELP)
def watch(run_id: RunId, as_json: AsJson = False) -> None:
    """Follow a run from its start to its end. With --json, one AG-UI event a line."""
    try:
        ended = call(lambda c: follow(c, run_id, as_json, partial(prompt_for_answer, c)), as_json)
    except KeyboardInterrupt:
        show_reattach_hint(run_id)
        raise
    raise exit_for(ended)


async def follow(
    client: PlatformClient,
    run_id: str,
    as_json: bool,
    on_pending: Callable[[Surface], Awaitable[None]],
) -> Run:
    run = await client.get_run(run_id)
    if as_json:
        async with aclosing(client.stream_run(run_id)) as events:
            async for event in events:
                print(json.dumps(event), flush=True)
    else:
        say((f"run {run['id']}\nsession {run['sessionId']}\n", "dim"))
        await watch_run(client, run, on_pending)
    return await client.get_run(run_id)


def show_reattach_hint(run_id: str) -> None:
    output.note("\nThe run goes on without you. To come back, or to stop it:")
    output.note(f"  orchestrator runs watch {run_id}\n  orchestrator runs cancel {run_id}")


def exit_for(ended: Run) -> typer.Exit:
    return typer.Exit(_EXIT_CODES.get(ended["status"], 1))


@app.command("list")
def list_runs(
    status: Annotated[str | None, typer.Option(help="Such as awaiting_input or failed.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="ID", help="One agent's runs.")] = None,
    session: Annotated[str | None, typer.Option(metavar="ID", help="One session's runs.")] = None,
    search: Annotated[
        str | None, typer.Option(metavar="TEXT", help="In the input, output, error or a call.")
    ] = None,
    since: Since = None,
    until: Until = None,
    limit: Limit = 20,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    runs = call(
        lambda c: c.list_runs(
            status=status,
            agent_id=agent,
            session_id=session,
            text=search,
            since=since,
            until=until,
            limit=limit + 1,
        ),
        as_json,
    )
    if as_json:
        print_json(runs[:limit])
    else:
        rows = [
            (
                run["id"],
                run["agentId"],
                output.styled(run["status"]),
                local_time(run["createdAt"]),
                output.truncate(_input_of(run), 40),
            )
            for run in runs[:limit]
        ]
        output.table(("RUN", "AGENT", "STATUS", "STARTED", "INPUT"), rows, empty="No runs.")
    output.note_if_truncated(runs, limit)


@app.command()
def show(run_id: RunId, as_json: AsJson = False) -> None:
    """Show how a run stands."""

    async def fetch(client: PlatformClient) -> tuple[Run, str | None, list[Surface]]:
        run = await client.get_run(run_id)
        # A run of one call, as through /mcp, has no agent to give an output.
        is_readable = run["finishedAt"] and not (run["erased"] or run.get("contentWithheld"))
        has_result = is_readable and run["protocol"] == "call" and not as_json
        result = await last_result(client, run_id) if has_result else None
        return run, result, await client.list_surfaces(status="pending", run_id=run_id)

    run, result, pending = call(fetch, as_json)
    if as_json:
        return print_json(run)
    error = run["error"]
    facts: list[tuple[str, output.Part | None]] = [
        ("Run", run["id"]),
        ("Status", output.styled(run["status"])),
        ("Agent", f"{run['agentId']}, version {run['agentVersion']}"),
        ("User", run["userId"]),
        ("Session", run["sessionId"]),
        ("Retry of", run.get("retryOf")),
        ("Retried as", run.get("retriedAs")),
        ("Started", local_time(run["createdAt"])),
        ("Ended", run["finishedAt"] and local_time(run["finishedAt"])),
        ("Tokens", f"{run['usage']['totalTokens']:,}"),
        ("Input", _input_of(run)),
        ("Output", run["output"]),
        ("Result", result and _shortened(result, run_id)),
        ("Error", f"{error['code']}: {error['message']}" if error else None),
        *(("Waits on", f"{s['title']}\norchestrator surfaces show {s['id']}") for s in pending),
    ]
    output.console.print(
        output.key_value_table([(label, value) for label, value in facts if value])
    )
    return None


@app.command()
def trace(run_id: RunId, as_json: AsJson = False) -> None:
    """Show where a run's time went: segments, calls, waits and delegations."""
    (print_json if as_json else timeline.show)(call(lambda c: c.get_trace(run_id), as_json))


@app.command()
def cancel(run_id: RunId, as_json: AsJson = False) -> None:
    """Stop a run. A call that is already under way keeps its real result."""
    _show_status(call(lambda client: client.cancel_run(run_id), as_json), as_json)


@app.command()
def pause(run_id: RunId, as_json: AsJson = False) -> None:
    """Hold a run before its next step."""
    _show_status(call(lambda client: client.pause_run(run_id), as_json), as_json)


@app.command()
def resume(run_id: RunId, as_json: AsJson = False) -> None:
    """Let a paused run go on."""
    _show_status(call(lambda client: client.resume_run(run_id), as_json), as_json)


def _shortened(result: str, run_id: str) -> str:
    if len(result) <= _LONGEST_RESULT:
        return result
    return f"{result[:_LONGEST_RESULT]}…\nFor all of it: orchestrator runs watch --json {run_id}"


def _input_of(run: Run) -> str:
    return "(withheld)" if run.get("contentWithheld") else as_text(run["input"])


def _show_status(run: Run, as_json: bool) -> None:
    if as_json:
        print_json(run)
    else:
        stopping = run["cancelRequested"] and not run["finishedAt"]
        say(
            f"The run {run['id']} is ",
            output.styled("stopping" if stopping else run["status"]),
            ".",
        )
