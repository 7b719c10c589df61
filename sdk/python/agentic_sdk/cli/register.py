from agentic_sdk.cli import card, project
from agentic_sdk.cli.changes import DryRun, show_changes
from agentic_sdk.cli.client import AsJson, call
from agentic_sdk.cli.holdings import holdings, waits
from agentic_sdk.cli.output import CommandError, print_json
from agentic_sdk.cli.plan import Plan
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
    tools = await client.list_tools()  # First, since it says so if the caller is no developer.
    plan = Plan(await client.me(), declared, await holdings(client, declared.name))
    plan.add_agent(address)
    plan.add_servers(settings.mcp_servers)
    plan.add_tools(tools)
    plan.add_skills(await client.list_skills())
    plan.add_delegates(await client.list_agents())
    try:
        applied = await client.apply(plan.resources, dry_run=dry_run, merge=True)
    except ApiError as error:
        raise CommandError(f"{error.detail} Nothing was registered.", error.code) from None
    applied["warnings"] += plan.warnings + plan.leftovers()
    if not dry_run and (held := await holdings(client, declared.name)):
        ours = {change["id"] for change in applied["changes"] if change["resource"] == "tools"}
        rows = {"tools": [t for t in await client.list_tools() if t["id"] in ours], **held.given}
        applied["warnings"] += [
            f"{kind}/{row['id']} waits for an administrator: POST /api/{kind}/{row['id']}/approve"
            for kind in rows
            for row in rows[kind]
            if waits(row)
        ]
    return applied
