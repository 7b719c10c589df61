"""The `orchestrator demo` command."""

from typing import Annotated

import typer

from agentic_sdk.cli.client import exit_on_error
from orchestrator_cli.terminal.keyboard import is_interactive


def demo(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Approve, and then end.")] = False,
) -> None:
    """Watch a governed agent turn on real parts. It keeps nothing, and needs no model key."""
    from orchestrator_cli.demo.walkthrough import (
        run_demo,  # This import is slow: it loads an MCP server.
    )

    with exit_on_error():
        raise typer.Exit(run_demo(ask=is_interactive() and not yes))
