"""The `orchestrator surfaces` commands."""

from typing import Annotated, Literal

import typer

from agentic_sdk import PlatformClient, Surface
from agentic_sdk.cli import output
from agentic_sdk.cli.client import AsJson, Limit, call
from agentic_sdk.cli.output import print_json
from orchestrator.domain.json import JsonObject, compact, parse_exact
from orchestrator_cli.terminal import cards
from orchestrator_cli.terminal.forms import Form

app = typer.Typer(help="See and answer what waits for a person.", no_args_is_help=True)

SurfaceId = Annotated[str, typer.Argument(metavar="SURFACE", help="The surface's id.")]
Reason = Annotated[str | None, typer.Option(help="Why, for the agent and the other approvers.")]


@app.command("list")
def list_surfaces(
    status: Annotated[
        Literal["pending", "resolved", "expired", "cancelled", "all"], typer.Option()
    ] = "pending",
    run: Annotated[str | None, typer.Option(metavar="ID", help="One run's surfaces.")] = None,
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """List the approvals and questions that you may see."""
    wanted = None if status == "all" else status
    found = call(lambda c: c.list_surfaces(status=wanted, run_id=run, limit=limit + 1), as_json)
    if as_json:
        print_json(found[:limit])
    else:
        rows = [_row(surface) for surface in found[:limit]]
        empty = "Nothing is waiting." if status == "pending" else "No surfaces."
        output.table(("SURFACE", "STATUS", "SINCE", "FOR", "ASKS", "ARGUMENTS"), rows, empty=empty)
    output.note_if_truncated(found, limit)


@app.command()
def show(surface_id: SurfaceId, as_json: AsJson = False) -> None:
    """Show a surface in full, and how to answer it."""
    surface = call(lambda client: client.get_surface(surface_id), as_json)
    if as_json:
        print_json(surface)
        return
    cards.show_card(surface)
    if surface["status"] == "pending":
        cards.show_commands(surface)
    else:
        cards.show_status(surface)


@app.command()
def approve(
    surface_id: SurfaceId,
    reason: Reason = None,
    edit: Annotated[
        str | None, typer.Option(metavar="JSON", help="Replaces all of the call's arguments.")
    ] = None,
    standing: Annotated[
        bool, typer.Option("--standing", help="Also allow this tool for the rest of the session.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Let a call run, or say yes to an agent."""
    edited = None if edit is None else _json_object(edit, "--edit")

    async def send(client: PlatformClient) -> Surface:
        surface = await client.get_surface(surface_id)
        _require_yes_or_no(surface)
        if not standing:
            return await client.approve(surface_id, reason=reason, edited_args=edited)
        if surface["kind"] != "tool_approval":
            raise output.CommandError("Only a tool's approval can stand.", "standing_not_allowed")
        context = {"confirmed": True, "standing": True, "reason": reason, "editedArgs": edited}
        return await client.answer(surface_id, context)

    _show_answered(call(send, as_json), as_json)


@app.command()
def reject(surface_id: SurfaceId, reason: Reason = None, as_json: AsJson = False) -> None:
    """Refuse a call, say no to an agent, or decline a tool's question. The run goes on."""

    async def send(client: PlatformClient) -> Surface:
        if not cards.is_from_tool(surface := await client.get_surface(surface_id)):
            _require_yes_or_no(surface)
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


def _require_yes_or_no(surface: Surface) -> None:
    """Refuses a yes or no to a question that needs more, since the agent would get it as is."""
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
