"""`agentic init`: creates a project from the template."""

import re
import shlex
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from agentic_sdk.cli.client import exit_on_error
from agentic_sdk.cli.output import CommandError, say

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,39}")


def init(
    folder: Annotated[Path, typer.Argument(help="A new folder. The agent gets its name.")],
) -> None:
    """Start a project: an agent, a tool that needs approval, and tests."""
    name = folder.resolve().name
    with exit_on_error():
        if not _NAME.fullmatch(name):
            raise CommandError(
                f"{name!r} cannot name an agent. Start with a letter, and use up to 40 letters, "
                "digits, - and _.",
                "invalid_name",
            )
        values = {"name": name, "tool": f"{name.replace('-', '_')}_add_task"}
        made = {
            folder / each.name.removesuffix(".template"): Template(each.read_text("utf-8"))
            for each in files("agentic_sdk.cli").joinpath("template").iterdir()
        }
        if taken := [path for path in made if path.exists()]:
            raise CommandError(f"{taken[0]} exists. Choose another folder.", "already_exists")
        folder.mkdir(parents=True, exist_ok=True)
        for path, template in made.items():
            path.write_text(template.substitute(values), "utf-8")
    say(f"Created {name}. Next:\n\n  cd {shlex.quote(str(folder))}\n  agentic dev\n")
    say("Then, in another terminal in that folder:\n\n  agentic register")
    say(f'  orchestrator runs start {name} "Buy milk"')
