"""Registers the commands. These imports must not load the server, which takes seconds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup


@dataclass(frozen=True)
class _Place:
    module: str
    member: str
    """A function, or a group of commands."""
    panel: str
    explains_exit_codes: bool = False
    command_class: str | None = None


_COMMANDS = {
    "demo": _Place("demo", "demo", "Start here"),
    "serve": _Place("serve", "serve", "Start here"),
    "run": _Place("run", "run", "Start here", explains_exit_codes=True),
    "apply": _Place("apply", "apply", "Client", command_class="Command"),
    "export": _Place("export", "export", "Client"),
    "import": _Place("imports", "import_", "Client"),
    "portal": _Place("portal", "portal", "Client"),
    "api": _Place("deployment", "api", "Deployment"),
    "worker": _Place("deployment", "worker", "Deployment"),
    "migrate": _Place("deployment", "migrate", "Deployment"),
    "embed": _Place("embed", "embed", "Deployment"),
    "doctor": _Place("doctor", "doctor", "Deployment"),
    "backup": _Place("backup", "backup", "Deployment"),
    "restore": _Place("backup", "restore", "Deployment"),
    "runs": _Place("runs", "app", "Client"),
    "artifacts": _Place("artifacts", "app", "Client"),
    "surfaces": _Place("surfaces", "app", "Client"),
    "tools": _Place("tools", "app", "Client"),
    "policy": _Place("policy", "app", "Client"),
    "keys": _Place("keys", "app", "Client"),
    "clients": _Place("clients", "app", "Client"),
    "connections": _Place("connections", "app", "Client"),
    "audit": _Place("audit", "app", "Client"),
}


@cache
def _load(name: str) -> Any:
    place, parent = _COMMANDS[name], typer.Typer()
    module = import_module(f"{__package__}.{place.module}")
    member = getattr(module, place.member)
    if isinstance(member, typer.Typer):
        parent.add_typer(member, name=name, rich_help_panel=place.panel)
    elif place.explains_exit_codes:
        from orchestrator_cli.commands.runs import EXIT_CODES_HELP

        parent.command(name, rich_help_panel=place.panel, epilog=EXIT_CODES_HELP)(member)
    else:
        cls = getattr(module, place.command_class) if place.command_class else None
        parent.command(name, cls=cls, rich_help_panel=place.panel)(member)
    return typer.main.get_group(parent).commands[name]


class _LazyCommands(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        return _load(name)

    def __iter__(self) -> Iterator[str]:
        return iter(_COMMANDS)

    def __len__(self) -> int:
        return len(_COMMANDS)


class _LazyGroup(TyperGroup):
    """Loads only the command that is run. Loading all would double the time of a short one."""

    def __init__(self, **options: Any):
        options["commands"] = _LazyCommands()
        super().__init__(**options)


app = typer.Typer(
    cls=_LazyGroup,
    help="The backend between AI agents and everything they can affect.",
    epilog="Client commands use AGENTIC_PLATFORM_URL and AGENTIC_TOKEN, or else the local serve.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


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
