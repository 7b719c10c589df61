"""Finds the secret files and symbolic links that a call could reach in the project."""

# ruff: noqa: PTH100, PTH110, PTH111, PTH112, PTH118, PTH123
# Importing pathlib would slow every hook down.

import os
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

_MAX_ENTRIES = 20_000
_MAX_FOLDERS = 32
_LONGEST_PATH = 4096
_SKIPPED = (".git", "node_modules", ".venv", "venv", "site-packages", "__pycache__")
# The server decides which of these are secrets.
_SECRET_STARTS = (".env.", "id_", "credentials", ".credentials", "secrets", ".secrets")
_SECRET_ENDINGS = (
    *(".env", ".envrc", ".pem", ".key", ".p12", ".pfx", ".jks", ".keystore", ".kdbx", ".tfstate"),
    *(".tfvars", ".netrc", ".pypirc", ".pgpass", ".git-credentials"),
)
_WORD = r"""'([^'\n]*)'|"([^"\n]*)"|((?:\\.|[^\s'"\\;&|<>()=])+)"""


def survey(project: str, *, is_deep: bool) -> tuple[list[str], list[str], list[str]]:
    """Returns the secrets that git sees, those that it ignores, and the links, nearest first."""
    secrets: list[str] = []
    ignored: list[str] = []
    links: list[str] = []
    in_git = os.path.exists(f"{project}/.git")  # Search tools read .gitignore only in a repository.
    folders: list[tuple[str, list[str]]] = [(project, [])]
    seen = 0
    for folder, rules in folders:
        if seen > _MAX_ENTRIES:
            break
        try:
            with os.scandir(folder) as listing:
                entries = {each.name: each for each in listing}
        except OSError:
            continue
        seen += len(entries)
        if in_git and ".gitignore" in entries:
            rules = rules + _ignore_rules(folder)
        for name, entry in sorted(entries.items()):
            if entry.is_symlink():
                links.append(entry.path)
            if entry.is_dir(follow_symlinks=False):
                if is_deep and name not in _SKIPPED:
                    folders.append((entry.path, [each for each in rules if "/" not in each]))
            elif _may_be_secret(name.lower(), entry):
                matching = [rule for rule in rules if fnmatchcase(name, rule.lstrip("!/"))]
                is_ignored = matching and not matching[-1].startswith("!")
                (ignored if is_ignored else secrets).append(entry.path)
    return secrets, ignored, links


def _may_be_secret(name: str, entry: os.DirEntry[str]) -> bool:
    if name != ".npmrc":
        return name.startswith(_SECRET_STARTS) or name.endswith(_SECRET_ENDINGS)
    # Many projects keep one that holds only options, and every search of theirs would ask.
    return entry.is_file() and any("_auth" in x or "_password" in x for x in _lines(entry.path))


def _ignore_rules(folder: str) -> list[str]:
    return [line.rstrip().replace("**/", "", 1) for line in _lines(f"{folder}/.gitignore")]


def _lines(path: str) -> list[str]:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return list(file)
    except OSError:
        return []


def named_paths(arguments: Mapping[str, object], directory: str) -> Iterator[str]:
    """Yields the paths that the arguments may name, from each folder that they may change to."""
    folders = [directory]
    for word in dict.fromkeys(_words(arguments)):
        if not word or len(word) > _LONGEST_PATH or not word.isprintable():
            continue
        word = os.path.expanduser(word)
        for folder in list(folders):
            if os.path.lexists(os.path.join(folder, word.partition("/")[0])):
                yield (path := os.path.join(folder, word))
                if len(folders) < _MAX_FOLDERS and path not in folders and os.path.isdir(path):
                    folders.append(path)


def is_patch(command: object) -> bool:
    return isinstance(command, str) and command.lstrip().startswith("*** Begin Patch")


def _words(arguments: Mapping[str, object]) -> Iterator[str]:
    for name, value in arguments.items():
        if name == "command" and is_patch(value):
            lines = map(str.strip, str(value).split("\n"))
            yield from (line.partition(":")[2].strip() for line in lines if line.startswith("*** "))
        elif name == "command" and isinstance(value, str):
            for single, double, bare in re.findall(_WORD, value):
                yield single or double or bare.replace("\\", "")
                yield from (single or double).split()  # It may be a script for `sh -c`.
        elif name.endswith(("path", "directory", "cwd", "include")):
            yield from map(str, value if isinstance(value, list) else [value])


def targets(paths: list[str], project: str) -> dict[str, str]:
    """Returns where each path really leads, if that is elsewhere. The project may be a link."""
    found, real_project = {}, os.path.realpath(project)
    for path in paths:
        given, real = os.path.abspath(path).replace("//", "/"), os.path.realpath(path)
        if f"{real}/".startswith(f"{real_project}/"):
            real = project + real[len(real_project) :]
        if real != given and can_be_sent(given) and can_be_sent(real):
            found[given] = real
    return found


def can_be_sent(path: str) -> bool:
    """A name that is not UTF-8 would have every call refused."""
    return len(path) <= _LONGEST_PATH and not any("\ud800" <= each <= "\udfff" for each in path)
