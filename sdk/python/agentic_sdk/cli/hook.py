"""`agentic hook install`: sets a coding assistant up to ask the orchestrator about its tools."""

import hashlib
import json
import os
import shlex
import shutil
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from agentic_sdk.cli.client import call, exit_on_error
from agentic_sdk.cli.hook_settings import (
    LAYOUTS,
    SettingsFile,
    lists_hook,
    replace_file,
    settings_path,
)
from agentic_sdk.cli.local import chosen_data_dir, configured_url, find_platform, local_server
from agentic_sdk.cli.output import CommandError, say
from agentic_sdk.client import PlatformClient
from agentic_sdk.errors import NotFoundError
from agentic_sdk.hooks import HookError
from agentic_sdk.hooks.connection import Connection, StatusError
from agentic_sdk.hooks.process import DEFAULT_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS
from agentic_sdk.starter import configuration as starter

_NAMES = ", ".join(LAYOUTS)

app = typer.Typer(
    help="Govern a coding assistant's own tools.",
    epilog=f"The assistant runs `agentic hook NAME` for each event. NAME is one of {_NAMES}.",
    no_args_is_help=True,
)


@app.command()
def install(
    name: Annotated[str, typer.Argument(metavar="NAME", help=_NAMES)],
    user: Annotated[
        bool, typer.Option("--user", help="For all your projects, not only this folder.")
    ] = False,
    timeout: Annotated[
        int,
        typer.Option(
            metavar="SECONDS",
            min=1,
            max=MAX_TIMEOUT_SECONDS,
            help="How long a call may wait for approval before the assistant is told to repeat it.",
        ),
    ] = DEFAULT_TIMEOUT_SECONDS,
    print_config: Annotated[
        bool, typer.Option("--print-config", help="Only print the starter configuration.")
    ] = False,
) -> None:
    """Add the hook to the assistant's settings, with starter rules and a key."""
    if name not in LAYOUTS:
        raise typer.BadParameter(f"use one of {_NAMES}", param_hint="NAME")
    if print_config:
        print(starter.text(), end="")
        return
    with exit_on_error():
        try:
            _install(name, user, timeout)
        except HookError as error:
            raise CommandError(str(error), "invalid_key") from None
        except OSError as error:
            raise CommandError(
                f"{error.filename}: {error.strerror}. Check the path and its permissions.",
                "invalid_file",
            ) from None


def _install(name: str, for_user: bool, timeout: int) -> None:
    if os.name != "posix":
        raise CommandError("The hook needs a POSIX shell. On Windows, use WSL.", "unsupported")
    path, other = settings_path(name, for_user), settings_path(name, not for_user)
    if other.resolve() != path.resolve() and lists_hook(other):
        raise CommandError(
            f"{other} has the hook already, and a second one would refuse every call. "
            f"Run this {'without' if for_user else 'with'} --user, or remove it there first.",
            "conflict",
        )
    digest = hashlib.sha256(os.fsencode(path)).hexdigest()[:12]
    key_file = f".config/agentic-hook/{name}-{digest}.json"
    settings = SettingsFile(name, path)
    settings.add_hook(_command(name, timeout, key_file), timeout)
    _store_key(Path.home() / key_file)
    say(f"Added the hook to {path}." if settings.save() else f"{path} has the hook already.")
    say(LAYOUTS[name].next_step)


def _command(name: str, timeout: int, key_file: str) -> str:
    """Names the program by its full path, because an editor may not have the shell's PATH."""
    folders = [str(Path(sys.argv[0]).parent), sysconfig.get_path("scripts"), *os.get_exec_path()]
    if not (
        program := shutil.which("agentic", path=os.pathsep.join(filter(os.path.isabs, folders)))
    ):
        raise CommandError("The program `agentic` is not on PATH. Add its folder.", "no_program")
    hook = [program, "hook", name, "--timeout", str(timeout), "--key-file", f"~/{key_file}"]
    # A missing or crashed program exits with a code that lets the tool run. Only 2 blocks.
    remedy = (
        f"Denied: agentic hook failed. To repair it, the user runs: agentic hook install {name}"
    )
    return f"{shlex.join(hook)} || {shlex.join(['/bin/sh', '-c', f'echo {remedy} >&2; exit 2'])}"


def _store_key(path: Path) -> None:
    """Keeps the key outside the project, where an editor finds it without the shell's variables."""
    stored: dict[str, str] = {}
    with suppress(FileNotFoundError, ValueError, TypeError):
        stored = dict(json.loads(path.read_bytes()))
    local = local_server()
    if key := os.environ.get("AGENTIC_AGENT_KEY", "").strip():
        if not (url := configured_url() or (local and local[0])):
            raise CommandError(
                "AGENTIC_AGENT_KEY is set, so set AGENTIC_PLATFORM_URL too.", "no_server"
            )
        say("Using the key in AGENTIC_AGENT_KEY, with the rules of its agent.")
    elif platform := find_platform():
        url, key = platform[0], stored.get("key", "")
        if stored.get("url") != url or not key or not _is_accepted(url, key):
            key = call(_create_key, as_json=False)
    else:
        if not stored:
            raise CommandError(
                "No orchestrator is running here, so the hook would have no key and deny "
                "everything. Start `orchestrator serve`, or set AGENTIC_PLATFORM_URL and "
                "AGENTIC_AGENT_KEY, and run this again. Nothing was changed.",
                "no_server",
            )
        return
    Connection(url, key)  # Refuses an address or a key that the hook could not use.
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    content = {"url": url, "key": key, "dataDir": str(chosen_data_dir())}
    replace_file(path, json.dumps(content).encode(), 0o600)
    say(f"The hook asks {url}. Its key is in {path}.")


def _is_accepted(url: str, key: str) -> bool:
    try:
        Connection(url, key).post("/api/calls/result", {"result": None}, "no-such-call")
    except StatusError as error:
        return error.status != 401
    return True


async def _create_key(client: PlatformClient) -> str:
    keys = f"/api/agents/{starter.AGENT}/keys"
    try:
        key = await client.post(keys, {})
    except NotFoundError:  # An existing agent keeps the rules that its administrators gave it.
        if "admin" not in (await client.me())["roles"]:
            raise CommandError(
                "The starter rules are not on this orchestrator yet. Ask an administrator to "
                "apply what `agentic hook install NAME --print-config` prints.",
                "forbidden",
            ) from None
        await client.apply(starter.resources())
        say(f"Applied the starter rules, for the agent {starter.AGENT}.")
        key = await client.post(keys, {})
    return str(key["token"])
