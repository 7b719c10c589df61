"""The `orchestrator policy` commands."""

import asyncio
import gc
import os
from pathlib import Path
from typing import Annotated

import typer

from agentic_sdk.cli.client import AsJson, exit_on_error

app = typer.Typer(help="Test rules before they are applied.", no_args_is_help=True)


@app.command("test")
def run_tests(
    paths: Annotated[list[Path], typer.Argument(help="Files or folders, as for `apply`.")],
    junit: Annotated[
        Path | None, typer.Option("--junit", dir_okay=False, help="Write a JUnit report here.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Decide the files' `tests` as the gateway would, with no server. Exit 1 unless all pass."""
    # Loading the gateway makes many objects and no garbage, so collecting would only take time.
    gc.disable()
    from orchestrator_cli.policy_tests import report
    from orchestrator_cli.policy_tests.files import run_files

    gc.freeze()
    gc.enable()

    with exit_on_error(as_json):
        if junit:
            report.clear_junit(junit)
        tested = asyncio.run(run_files(paths, os.environ))
        report.show(tested, as_json)
        if junit:
            report.write_junit(junit, tested)
    if tested.count("passed") < len(tested.cases):
        raise typer.Exit(1)
