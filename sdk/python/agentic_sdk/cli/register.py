"""`agentic register`: registers a program's functions, or a running agent from its card."""

from typing import Annotated

import typer

from agentic_sdk.cli import card, project
from agentic_sdk.cli.changes import DryRun, show_changes
from agentic_sdk.cli.client import AsJson, call, exit_on_error
from agentic_sdk.cli.local import require_platform
from agentic_sdk.cli.output import CommandError, print_json
from agentic_sdk.cli.plan import pending_approvals, plan_for
from agentic_sdk.client import PlatformClient
from agentic_sdk.errors import ApiError
from agentic_sdk.results import Applied

_Program = Annotated[
    str | None,
    typer.Argument(
        help="A Python file or module with @governed functions or an agent. It is imported. "
        "Add :NAME to take only that function or agent."
    ),
]
_Agent = Annotated[str | None, typer.Option(help="The agent that is granted the functions.")]
_ReadOnly = Annotated[
    list[str] | None,
    typer.Option(metavar="FUNCTION", help="It changes nothing, so it needs no approval."),
]
_NoApproval = Annotated[
    list[str] | None, typer.Option(metavar="FUNCTION", help="It writes, but needs no approval.")
]
_NewKey = Annotated[bool, typer.Option("--new-key", help="Make a key even if you have one.")]


def register(
    program: _Program = None,
    agent: _Agent = None,
    read_only: _ReadOnly = None,
    no_approval: _NoApproval = None,
    new_key: _NewKey = False,
    url: project.Url = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Register a program's functions, or else the running agent and what its card declares."""
    if program is None:
        if agent or read_only or no_approval or new_key:
            raise typer.BadParameter("Name the program: agentic register FILE --agent NAME")
        _register_card(url, dry_run, as_json)
        return
    if not agent:
        raise typer.BadParameter("Name the agent that gets these functions, with --agent NAME.")
    if url:
        raise typer.BadParameter("Give a program, or the --url of a running agent, but not both.")

    # Imported here because no other command needs them.
    from agentic_sdk.cli import functions
    from agentic_sdk.registration import declarations

    with exit_on_error(as_json):
        platform = require_platform()  # Before the program can change the environment.
        found = functions.find_in(program)
        declared = declarations(found, read_only=read_only or (), no_approval=no_approval or ())
    registered = call(
        lambda client: client.register_functions(agent, declared, new_key=new_key, dry_run=dry_run),
        as_json,
        platform,
    )
    if as_json:
        print_json(registered)
    else:
        functions.show(registered, platform[0], dry_run)


def _register_card(url: str | None, dry_run: bool, as_json: bool) -> None:
    applied = call(lambda client: _register(client, url, dry_run), as_json)
    if as_json:
        print_json(applied)
    else:
        show_changes(applied, dry_run)


async def _register(client: PlatformClient, url: str | None, dry_run: bool) -> Applied:
    settings = project.load(required=not url)
    declared = await card.read(address := settings.address(url))
    plan = await plan_for(client, declared, settings.mcp_servers)
    plan.resources["agents"].append(declared.agent_fields() | declared.addresses(address))
    try:
        applied = await client.apply(plan.resources, dry_run=dry_run, merge=True)
    except ApiError as error:
        raise CommandError(f"{error.detail} Nothing was registered.", error.code) from None
    applied["warnings"] += plan.warnings + plan.leftovers()
    if not dry_run:
        applied["warnings"] += await pending_approvals(client, declared.name, applied)
    return applied
