"""Registers the commands. These imports must not load the server, which takes seconds."""

from typing import Annotated

import typer

from orchestrator_cli.commands import (
    apply,
    audit,
    backup,
    demo,
    deployment,
    imports,
    keys,
    portal,
    run,
    runs,
    serve,
    surfaces,
)

app = typer.Typer(
    help="The backend between AI agents and everything they can affect.",
    epilog="Client commands use AGENTIC_PLATFORM_URL and AGENTIC_TOKEN, or else the local serve.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command(rich_help_panel="Start here")(demo.demo)
app.command(rich_help_panel="Start here")(serve.serve)
app.command(rich_help_panel="Start here", epilog=runs.EXIT_CODES_HELP)(run.run)
app.command(rich_help_panel="Client")(apply.apply)
app.command("import", rich_help_panel="Client")(imports.import_)
app.command(rich_help_panel="Client")(portal.portal)
app.add_typer(runs.app, name="runs", rich_help_panel="Client")
app.add_typer(surfaces.app, name="surfaces", rich_help_panel="Client")
app.add_typer(keys.app, name="keys", rich_help_panel="Client")
app.add_typer(audit.app, name="audit", rich_help_panel="Client")
app.command(rich_help_panel="Deployment")(deployment.api)
app.command(rich_help_panel="Deployment")(deployment.worker)
app.command(rich_help_panel="Deployment")(deployment.migrate)
app.command(rich_help_panel="Deployment")(backup.backup)
app.command(rich_help_panel="Deployment")(backup.restore)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"orchestrator {version('agentic-orchestrator')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass
