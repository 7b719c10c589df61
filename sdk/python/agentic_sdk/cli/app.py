"""Registers the `agentic` subcommands."""

from importlib.metadata import distributions

import typer

from agentic_sdk.cli import (
    contract,
    datasets,
    deploy,
    dev,
    evaluate,
    hook,
    init,
    logs,
    register,
    release,
    status,
    versions,
)
from agentic_sdk.cli.output import note

app = typer.Typer(
    help="Build an agent, evaluate it, and release it on an orchestrator.",
    epilog="The orchestrator is AGENTIC_PLATFORM_URL with AGENTIC_TOKEN, or else the local serve.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(init.init)
app.command()(dev.dev)
app.command("test")(contract.check)
app.command()(register.register)
app.command()(datasets.dataset)
app.command("eval")(evaluate.evaluate)
app.command()(deploy.deploy)
app.add_typer(release.app, name="release")
app.command()(versions.rollback)
app.command()(versions.versions)
app.command()(versions.diff)
app.command()(status.status)
app.command()(logs.logs)
app.add_typer(hook.app, name="hook")


@app.callback()
def _warn_of_two_copies() -> None:
    if all(list(distributions(name=n)) for n in ("agentic-orchestrator", "agentic-hub-sdk")):
        note(
            "warning: agentic-orchestrator and agentic-hub-sdk are both installed here, and both "
            "own the files of agentic_sdk. Uninstall both, then install only one."
        )
