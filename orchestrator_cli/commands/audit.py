from datetime import datetime
from typing import Annotated

import typer

from orchestrator_cli.commands.client import AsJson, Limit, call
from orchestrator_cli.terminal.output import print_json, say_if_cut
from orchestrator_cli.terminal.trail import show_trail

app = typer.Typer(help="Read the audit trail.", no_args_is_help=True)


def _moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise typer.BadParameter("write it as 2026-01-31 or 2026-01-31T09:00Z") from None


@app.command("list")
def list_events(
    run: Annotated[str | None, typer.Option(metavar="ID", help="One run's events.")] = None,
    actor: Annotated[str | None, typer.Option(help="A user's id, or agent:ID.")] = None,
    tool: Annotated[str | None, typer.Option(help="A tool's name.")] = None,
    type: Annotated[str | None, typer.Option(help="Such as tool:decision.")] = None,
    since: Annotated[
        datetime | None,
        typer.Option("--from", parser=_moment, metavar="TIME", help="ISO 8601; local by default."),
    ] = None,
    until: Annotated[
        datetime | None, typer.Option("--to", parser=_moment, metavar="TIME", help="Exclusive.")
    ] = None,
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """Show the latest events that match, in the order in which they happened."""
    newest = call(
        lambda client: client.list_audit_events(
            run_id=run,
            actor=actor,
            tool=tool,
            type=type,
            since=since,
            until=until,
            newest_first=True,
            limit=limit + 1,
        ),
        as_json,
    )
    (print_json if as_json else show_trail)(newest[:limit][::-1])
    say_if_cut(newest, limit)
