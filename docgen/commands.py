"""The page of commands, from Typer's own generator."""

import re

import typer
from typer.cli import get_docs_for_click

from agentic_sdk.cli.app import app as agentic
from docgen.source import Undocumented
from orchestrator_cli.commands.app import app as orchestrator

_INTRODUCTION = """\
Agentic Orchestrator installs two programs. [`orchestrator`](#orchestrator) runs and administers
it, and [`agentic`](#agentic) builds, registers and releases an agent. Every command takes `--help`.

A command that talks to the API reads its address from `AGENTIC_PLATFORM_URL` and your token from
`AGENTIC_TOKEN`. Without them, it uses the `orchestrator serve` that runs on this machine."""


def page() -> list[str]:
    programs = {"orchestrator": orchestrator, "agentic": agentic}
    return ["# Commands", _INTRODUCTION, *(_section(*program) for program in programs.items())]


def _section(name: str, app: typer.Typer) -> str:
    command = typer.main.get_command(app)
    text = get_docs_for_click(obj=command, ctx=typer.Context(command), name=name, indent=1)
    # The lists of subcommands cut their summaries short, and the headings repeat them.
    text = re.sub(r"\*\*Commands\*\*:\n\n(\* .*\n)+\n", "", text)
    text = re.sub(r"\* `(-h, )?--help`.*\n", "", text).replace("**Options**:\n\n\n", "")
    text = re.sub(r"\*\*(Usage|Arguments|Options)\*\*:\n\n", "", text)
    text = re.sub(r"(?m)^(\* .*\n)\n(?=\* )", r"\1", text)
    # Markdown would read the `<` of a range, as in `0<=x<=100`, as the start of a tag.
    text = text.replace("<=", " ≤ ").replace("x>=", "x ≥ ")
    if bare := re.findall(r"(?m)^\* (`[^`]*`)(?:: \[.*)?$", text):
        raise Undocumented(f"Give {', '.join(bare)} of `{name}` a `help`.")
    return text.strip()
