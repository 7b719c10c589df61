"""`agentic register`: registers a running agent from its card."""

from agentic_sdk.cli import card, project
from agentic_sdk.cli.changes import DryRun, show_changes
from agentic_sdk.cli.client import AsJson, call
from agentic_sdk.cli.output import CommandError, print_json
from agentic_sdk.cli.plan import pending_approvals, plan_for
from agentic_sdk.client import PlatformClient
from agentic_sdk.errors import ApiError
from agentic_sdk.results import Applied


def register(url: project.Url = None, dry_run: DryRun = False, as_json: AsJson = False) -> None:
    """Register the running agent, with the tools, grants and skills on its card."""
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
