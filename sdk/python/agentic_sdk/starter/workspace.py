"""Describes this machine to the starter's rules, which cannot see its disk.

A hook runs this before every call, so it imports nothing slow and lists only one folder.
"""

# ruff: noqa: PTH100, PTH110, PTH111, PTH113, PTH120, PTH123
# Importing pathlib would slow every hook down.

import os
import sys
from collections.abc import Iterable
from fnmatch import fnmatchcase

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
}
_APPLICATION = "agentic-orchestrator"
_SECRET_ENDINGS = (".env", ".envrc", ".pem", ".key", ".p12", ".pfx")
_MAX_SECRETS = 100


def describe(
    project: str, private: Iterable[str] = (), settings: Iterable[str] = ()
) -> dict[str, str | list[str]]:
    """Returns the `workspace` of a call. `private` and `settings` add to the usual places."""
    project, home = os.path.abspath(project), os.path.expanduser("~")
    secrets, ignored = _secrets(project)
    return {
        "project": project,
        "home": home,
        "private": _with_real_paths([*_private(home), *private]),
        "settings": _with_real_paths([*_settings(project, home), *settings]),
        "secrets": secrets[:_MAX_SECRETS],
        "ignoredSecrets": ignored[:_MAX_SECRETS],
    }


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


def _secrets(project: str) -> tuple[list[str], list[str]]:
    """Returns the secret files at the top of the project: those git sees, and those it ignores."""
    try:
        with os.scandir(project) as entries:
            names = sorted(
                each.name for each in entries if _is_secret(each.name) and each.is_file()
            )
    except OSError:
        return [], []
    rules = _ignore_rules(project) if names else []
    secrets: list[str] = []
    ignored: list[str] = []
    for name in names:
        matching = [rule for rule in rules if fnmatchcase(name, rule.lstrip("!/"))]
        is_ignored = matching and not matching[-1].startswith("!")
        (ignored if is_ignored else secrets).append(f"{project}/{name}")
    return secrets, ignored


def _is_secret(name: str) -> bool:
    return name.lower().startswith(".env.") or name.lower().endswith(_SECRET_ENDINGS)


def _ignore_rules(project: str) -> list[str]:
    if not os.path.exists(f"{project}/.git"):  # Search tools read .gitignore only in a repository.
        return []
    try:
        with open(f"{project}/.gitignore", encoding="utf-8", errors="replace") as file:
            return [line.rstrip().replace("**/", "", 1) for line in file]
    except OSError:
        return []
