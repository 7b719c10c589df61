"""Finds the functions of a user's program, and prints what registering them did."""

import os
import shlex
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from agentic_sdk.calls import governed_functions
from agentic_sdk.cli.output import CommandError, note, progress, warn
from agentic_sdk.integrations import tools_of
from agentic_sdk.results import RegisteredFunctions

# Not `__main__`, so the program does not start, and not its file's name, which may be a library's.
_MODULE_NAME = "agentic_program"
_KEY = "AGENTIC_AGENT_KEY"
_STYLES = {"created": "green", "approved": "green", "unchanged": "dim"}


def find_in(program: str) -> list[object]:
    """Imports FILE or MODULE. Returns its governed functions and agents, or else its :ATTRIBUTE."""
    place, _, attribute = program.rpartition(":")
    if not (place and attribute.isidentifier()):
        place, attribute = program, ""
    module = _load(place)
    if attribute:
        if not hasattr(module, attribute):
            raise CommandError(f"{place} has no {attribute!r}.", "not_found")
        named = getattr(module, attribute)
        return list(named) if isinstance(named, list | tuple) else [named]
    agents = [each for each in list(vars(module).values()) if tools_of(each)]
    if found := [*governed_functions(), *agents]:
        return found
    raise CommandError(
        f"{place} has no @governed function, and no agent with tools at its top level. If a "
        "function builds the agent, pass what it builds to `agentic_sdk.register`.",
        "not_found",
    )


def _load(place: str) -> ModuleType:
    is_file = place.endswith(".py")
    is_module = all(part.isidentifier() for part in place.split("."))
    if not (Path(place).is_file() if is_file else is_module):
        raise CommandError(f"{place} is no Python file or module.", "not_found")
    sys.path.insert(0, str(Path(place).resolve().parent if is_file else Path.cwd()))
    try:
        with _only_importing(place):
            return _load_file(place) if is_file else import_module(place)
    except (Exception, SystemExit) as error:
        raise CommandError(_import_failure(place, error), "import_failed") from None


def _load_file(path: str) -> ModuleType:
    spec = spec_from_file_location(_MODULE_NAME, path)
    assert spec
    assert spec.loader
    module = sys.modules[_MODULE_NAME] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@contextmanager
def _only_importing(place: str) -> Iterator[None]:
    """Without a key no governed function can run. What the program prints stays out of `eval`."""
    key, arguments = os.environ.pop(_KEY, None), sys.argv
    sys.argv = [place]
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.argv = arguments
        if key is not None:
            os.environ[_KEY] = key


def _import_failure(place: str, error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f" at line {frame.lineno}" for frame in frames if frame.name == "<module>"]
    remedy = (
        "Run the `agentic` that is installed in the program's own environment."
        if isinstance(error, ModuleNotFoundError)
        else 'Registering imports it, so keep its work under `if __name__ == "__main__":`.'
    )
    cause = f"{type(error).__name__}: {error}"
    return f"{place} could not be imported{lines[0] if lines else ''}. {cause}\n{remedy}"


def show(registered: RegisteredFunctions, url: str, dry_run: bool) -> None:
    """Standard output holds only the settings, so a shell can `eval` it."""
    functions, agent = registered["functions"], registered["agentId"]
    width = max(len(function["name"]) for function in functions)
    for function in functions:
        action = function["action"]
        standing = "asks for approval" if function["requireApproval"] else "allowed"
        if function["status"] == "requested":
            standing = "requested"
        progress(
            (f"{action:<10}", _STYLES.get(action, "yellow")),
            f"{function['name']:<{width}}  {standing}",
        )
        for change in function["changes"]:
            progress(f"{'':<12}{change}")
    warn(registered["warnings"])
    if dry_run:
        note("That was a dry run: nothing was saved.")
        return
    if any(function["status"] == "requested" for function in functions):
        note("An administrator approves requests in the Portal, or by running this same command.")
    print(f"export AGENTIC_PLATFORM_URL={shlex.quote(url)}")
    if key := registered["agentKey"]:
        print(f"export {_KEY}={shlex.quote(key)}")
    elif not os.environ.get(_KEY):
        note(f"Set {_KEY} to your key for {agent}. An administrator gets another with --new-key.")
