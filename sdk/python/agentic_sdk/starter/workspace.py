"""Describes this machine to the starter's rules, which cannot see its disk.

A hook runs this before every call, so it imports nothing slow.
"""

# ruff: noqa: PTH100, PTH111, PTH113, PTH120
# Importing pathlib would slow every hook down.

import os
import sys
from collections.abc import Iterable, Mapping

from agentic_sdk.starter import disk

_SETTINGS = (
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/hooks.json",
    ".codex/config.toml",
    ".cursor/hooks.json",
    ".gemini/settings.json",
    ".gemini/.env",
)
_MOVED_SETTINGS = {
    "CLAUDE_CONFIG_DIR": ("settings.json",),
    "CODEX_HOME": ("hooks.json", "config.toml"),
    "GEMINI_CLI_HOME": (".gemini/settings.json", ".gemini/.env"),
}
_APPLICATION = "agentic-orchestrator"
_MAX_LISTED = 100
# A call with none of these reads only the files that it names, so the project is not walked.
_SIGNS_OF_A_SEARCH = ("*", "?", "[", "{", "grep", "rg ", "diff ", "cp ", " add ", "find ")


def describe(
    project: str,
    private: Iterable[str] = (),
    arguments: Mapping[str, object] | None = None,
    directory: str | None = None,
) -> dict[str, object]:
    """Returns the `workspace` of a call. `private` adds to the usual places."""
    project, home = os.path.abspath(project), os.path.expanduser("~")
    arguments = arguments or {}
    secrets, ignored, links = disk.survey(project, is_deep=_may_search(arguments))
    directory = directory or project
    targets = disk.targets([directory, *disk.named_paths(arguments, directory), *links], project)
    return {
        "project": project,
        "home": home,
        "private": _with_real_paths([*_private(home), *private]),
        "settings": _with_real_paths(_settings(project, home)),
        "secrets": list(filter(disk.can_be_sent, secrets))[:_MAX_LISTED],
        "ignoredSecrets": list(filter(disk.can_be_sent, ignored))[:_MAX_LISTED],
        "links": dict(list(targets.items())[:_MAX_LISTED]),
    }


def _may_search(arguments: Mapping[str, object]) -> bool:
    if isinstance(command := arguments.get("command"), str):
        return not disk.is_patch(command) and any(sign in command for sign in _SIGNS_OF_A_SEARCH)
    return "pattern" in arguments or "include" in arguments


def _private(home: str) -> list[str]:
    # A server may have been started with other variables, so every usual place is listed.
    return [
        f"{home}/.config/agentic-hook",
        f"{home}/.local/share/{_APPLICATION}",
        f"{home}/Library/Application Support/{_APPLICATION}",
        f"{os.environ.get('XDG_DATA_HOME') or f'{home}/.local/share'}/{_APPLICATION}",
        f"/var/lib/{_APPLICATION}",
        os.environ.get("ORCHESTRATOR_DATA_DIR", ""),
    ]


def _settings(project: str, home: str) -> list[str]:
    found = [f"{folder}/{name}" for folder in (project, home) for name in _SETTINGS]
    for variable, names in _MOVED_SETTINGS.items():
        if folder := os.environ.get(variable):
            found += (f"{folder}/{name}" for name in names)
    found.append(os.path.dirname(os.path.dirname(__file__)))
    if os.path.isfile(sys.argv[0]):
        found.append(sys.argv[0])
    return found


def _with_real_paths(paths: Iterable[str]) -> list[str]:
    given = {os.path.abspath(os.path.expanduser(path)) for path in paths if path}
    return sorted(given | set(map(os.path.realpath, given)))
