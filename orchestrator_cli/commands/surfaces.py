"""The `orchestrator surfaces` commands."""

import re
from typing import Annotated, Literal

import typer

from agentic_sdk import PlatformClient, Surface
from agentic_sdk.cli import output
from agentic_sdk.cli.client import AsJson, Limit, call
from agentic_sdk.cli.output import print_json
from agentic_sdk.client.surfaces import SurfaceFilters
from agentic_sdk.results import BulkResult, HistoryEntry
from orchestrator.domain.json import JsonObject, compact, parse_exact
from orchestrator_cli.terminal import cards, story
from orchestrator_cli.terminal.forms import Form
from orchestrator_cli.terminal.keyboard import ask_yes_or_no, is_interactive

app = typer.Typer(help="See and answer what waits for a person.", no_args_is_help=True)

SurfaceId = Annotated[str, typer.Argument(metavar="SURFACE", help="The surface's id.")]
Reason = Annotated[str | None, typer.Option(help="Why, for the agent and the other approvers.")]
SurfaceIds = Annotated[
    list[str], typer.Argument(metavar="SURFACE...", help="The ids of one or more surfaces.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Answer several without confirming.")]
Search = Annotated[
    str | None,
    typer.Option("--search", "-q", metavar="TEXT", help="Search tools, arguments and requesters."),
]
AgentFilter = Annotated[str | None, typer.Option(metavar="ID", help="Only this agent's.")]
ToolFilter = Annotated[str | None, typer.Option(metavar="NAME", help="Only this tool's.")]
RequesterFilter = Annotated[str | None, typer.Option(metavar="ID", help="Only this user's.")]
KindFilter = Annotated[str | None, typer.Option(help="Only this kind, such as tool_approval.")]
Age = Annotated[str | None, typer.Option(metavar="AGE", help="Such as 90s, 30m, 2h or 7d.")]

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


@app.command("list")
def list_surfaces(
    status: Annotated[
        Literal["pending", "resolved", "expired", "cancelled", "all"],
        typer.Option(help="Only those with this status."),
    ] = "pending",
    run: Annotated[str | None, typer.Option(metavar="ID", help="One run's surfaces.")] = None,
    mine: Annotated[bool, typer.Option("--mine", help="Only what waits for your answer.")] = False,
    search: Search = None,
    agent: AgentFilter = None,
    tool: ToolFilter = None,
    requester: RequesterFilter = None,
    kind: KindFilter = None,
    older_than: Age = None,
    newer_than: Age = None,
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """List the approvals and questions that you may see."""
    wanted = None if status == "all" else status
    filters = SurfaceFilters(
        q=search,
        agent_id=agent,
        tool=tool,
        requested_by=requester,
        kind=kind,
        older_than_seconds=_seconds(older_than, "--older-than"),
        newer_than_seconds=_seconds(newer_than, "--newer-than"),
    )
    found = call(
        lambda c: c.list_surfaces(status=wanted, run_id=run, limit=limit + 1, mine=mine, **filters),
        as_json,
    )
    if as_json:
        print_json(found[:limit])
    else:
        rows = [_row(surface) for surface in found[:limit]]
        empty = "Nothing is waiting." if status == "pending" else "No surfaces."
        empty = "Nothing matches." if any(filters.values()) else empty
        output.table(("SURFACE", "STATUS", "SINCE", "FOR", "ASKS", "ARGUMENTS"), rows, empty=empty)
    output.note_if_truncated(found, limit)


@app.command()
def history(
    search: Search = None,
    agent: AgentFilter = None,
    tool: ToolFilter = None,
    requester: RequesterFilter = None,
    kind: KindFilter = None,
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """List what you have answered, the latest first."""
    filters = SurfaceFilters(q=search, agent_id=agent, tool=tool, requested_by=requester, kind=kind)
    found = call(lambda client: client.list_my_answers(limit=limit + 1, **filters), as_json)
    if as_json:
        print_json(found[:limit])
    else:
        headings = ("SURFACE", "ANSWERED", "YOU", "OUTCOME", "FOR", "TOOL", "ABOUT")
        output.table(headings, [_history_row(each) for each in found[:limit]], empty="No answers.")
    output.note_if_truncated(found, limit)


@app.command()
def show(surface_id: SurfaceId, as_json: AsJson = False) -> None:
    """Show a surface in full, and how to answer it."""
    if as_json:
        print_json(call(lambda client: client.get_surface(surface_id), as_json))
        return
    briefing = call(lambda client: story.fetch(client, surface_id), as_json)
    surface = briefing["surface"]
    cards.show_card(surface, story.rows(briefing))
    if surface["status"] == "pending":
        cards.show_commands(surface)
    else:
        cards.show_status(surface)


@app.command()
def approve(
    surface_ids: SurfaceIds,
    reason: Reason = None,
    edit: Annotated[
        str | None, typer.Option(metavar="JSON", help="Replaces all of the call's arguments.")
    ] = None,
    standing: Annotated[
        bool, typer.Option("--standing", help="Also allow this tool for the rest of the session.")
    ] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Let calls run, or say yes to an agent."""
    surface_id, *others = surface_ids
    if others:
        if edit is not None or standing:
            raise typer.BadParameter("it is for one call only", param_hint="--edit or --standing")
        _answer_several(surface_ids, True, reason, yes, as_json)
        return
    edited = None if edit is None else _json_object(edit, "--edit")

    async def send(client: PlatformClient) -> Surface:
        surface = await client.get_surface(surface_id)
        _require_takes(surface, True)
        if not standing:
            return await client.approve(surface_id, reason=reason, edited_args=edited)
        if surface["kind"] != "tool_approval":
            raise output.CommandError("Only a tool's approval can stand.", "standing_not_allowed")
        context = {"confirmed": True, "standing": True, "reason": reason, "editedArgs": edited}
        return await client.answer(surface_id, context)

    _show_answered(call(send, as_json), as_json)


@app.command()
def reject(
    surface_ids: SurfaceIds, reason: Reason = None, yes: Yes = False, as_json: AsJson = False
) -> None:
    """Refuse calls, say no to an agent, or decline a tool's question. The run goes on."""
    surface_id, *others = surface_ids
    if others:
        _answer_several(surface_ids, False, reason, yes, as_json)
        return

    async def send(client: PlatformClient) -> Surface:
        _require_takes(await client.get_surface(surface_id), False)
        return await client.reject(surface_id, reason=reason)

    _show_answered(call(send, as_json), as_json)


@app.command()
def answer(
    surface_id: SurfaceId,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="ANSWER...", help="A choice, some text, or NAME=VALUE for a form."),
    ] = None,
    reason: Reason = None,
    context: Annotated[
        str | None, typer.Option(metavar="JSON", help="Send this A2UI action context instead.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Answer a question, or say what became of a call: succeeded, failed or retry."""
    whole = None if context is None else _json_object(context, "--context")
    why = {"reason": reason} if reason else {}

    async def send(client: PlatformClient) -> Surface:
        surface = await client.get_surface(surface_id)
        form = Form(surface["envelopes"])
        if not form.buttons or (whole is not None and cards.is_from_tool(surface)):
            return await client.answer(surface_id, (whole or {}) | why)
        button = form.fill(words or [], complete=whole is None)
        sent = form.context_of(button) if whole is None else whole
        return await client.answer(
            surface_id, sent | why, action=button.action, data_model=form.data
        )

    _show_answered(call(send, as_json), as_json)


def _answer_several(
    surface_ids: list[str], confirmed: bool, reason: str | None, yes: bool, as_json: bool
) -> None:
    """Shows each surface and asks first. Exits with 1 if any answer is refused."""
    ids = list(dict.fromkeys(surface_ids))

    async def send(client: PlatformClient) -> list[BulkResult]:
        if not yes and (as_json or not is_interactive()):
            detail = "Add --yes to answer several surfaces without being shown them."
            raise output.CommandError(detail, "confirmation_required")
        surfaces = [await client.get_surface(id) for id in ids]
        for surface in surfaces:
            _require_takes(surface, confirmed)
        if not yes:
            for surface in surfaces:
                cards.show_card(surface)
            verb = "Approve" if confirmed else "Reject"
            if not await ask_yes_or_no(f"{verb} these {len(ids)}?"):
                raise output.CommandError("Nothing was answered.", "not_confirmed")
        why = {"reason": reason} if reason else {}
        return await client.answer_many(ids, {"confirmed": confirmed} | why)

    results = call(send, as_json)
    if as_json:
        print_json(results)
    else:
        for result in results:
            outcome = result["detail"] or result["decision"] or "counted, and waits for others"
            output.say(result["id"], ": ", output.styled(outcome))
    if any(result["code"] for result in results):
        raise typer.Exit(1)


def _seconds(age: str | None, option: str) -> int | None:
    if age is None:
        return None
    if not (found := re.fullmatch("([0-9]{1,9})([smhd])", age)):
        raise typer.BadParameter("write it as in 90s, 30m, 2h or 7d", param_hint=option)
    return int(found[1]) * _UNIT_SECONDS[found[2]]


def _history_row(answered: HistoryEntry) -> list[output.Part]:
    entry = answered["entry"]
    return [
        entry["id"],
        output.local_time(answered["votedAt"]),
        output.styled(answered["vote"]),
        output.styled(answered["decision"] or answered["status"]),
        entry["requestedBy"],
        entry["toolName"] or "",
        output.truncate(entry["preview"], 80),
    ]


def _row(surface: Surface) -> list[output.Part]:
    tool_call = surface["toolCall"]
    return [
        surface["id"],
        output.styled(surface["decision"] or surface["status"]),
        output.local_time(surface["createdAt"]),
        surface["requestedBy"],
        output.truncate(surface["title"], 80)
        + (" (client gone)" if surface.get("clientGoneAt") else ""),
        output.truncate(compact(tool_call["arguments"]), 80) if tool_call else "",
    ]


def _require_takes(surface: Surface, confirmed: bool) -> None:
    """Refuses a yes or no to a question that needs more, since the agent would get it as is."""
    if not confirmed and cards.is_from_tool(surface):
        return
    if surface["status"] == "pending" and not cards.takes_yes_or_no(surface):
        ways = "\n  ".join(cards.commands(surface))
        raise output.CommandError(f"This takes more than a yes or no:\n  {ways}", "invalid_answer")


def _json_object(text: str, option: str) -> JsonObject:
    try:
        value = parse_exact(text)
    except ValueError as error:
        raise typer.BadParameter(f"it is not JSON: {error}", param_hint=option) from None
    if not isinstance(value, dict):
        raise typer.BadParameter('it must be an object, as in {"amount": 5}', param_hint=option)
    return value


def _show_answered(surface: Surface, as_json: bool) -> None:
    (print_json if as_json else cards.show_status)(surface)
