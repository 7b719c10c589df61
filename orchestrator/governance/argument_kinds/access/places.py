"""Sorts the files that a call uses into the places that a policy can name."""

import re
from collections.abc import Collection, Iterator, Sequence
from enum import Enum, auto

from orchestrator.domain.facts import Place
from orchestrator.domain.workspace import Workspace
from orchestrator.governance.argument_kinds.access import names
from orchestrator.governance.argument_kinds.access.patterns import (
    absolute,
    could_be,
    folded,
    overlaps,
    parts_of,
)
from orchestrator.governance.argument_kinds.errors import Unreadable
from orchestrator.governance.argument_kinds.paths import MAX_DEPTH, MAX_LENGTH

UNKNOWN = "\0"
"""Stands in a path for text that is known only when the command runs."""
MAX_PATHS = 10_000
_STREAMS = {"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"}
_OUR_VARIABLES = ("agentic_agent_key", "agentic_token", "orchestrator_data_dir")


class Use(Enum):
    MENTION = auto()
    """It is given to a program that we do not know, and may not be a path at all."""
    LIST = auto()
    READ = auto()
    SEARCH = auto()
    """Reads all that is under it, except what git ignores."""
    SEARCH_ALL = auto()
    WRITE = auto()
    WRITE_ALL = auto()
    DELETE = auto()


_SEARCHES = (Use.SEARCH, Use.SEARCH_ALL)
_CHANGES_ALL = (Use.WRITE_ALL, Use.DELETE)
_CHANGES = (Use.WRITE, *_CHANGES_ALL)


class Places:
    def __init__(self, workspace: Workspace):
        if not (workspace.project.startswith("/") and workspace.home.startswith("/")):
            raise Unreadable("the workspace's `project` and `home` must be absolute POSIX paths")
        self.project, self.home = absolute(workspace.project), absolute(workspace.home)
        self.read: set[Place] = set()
        self.written: set[Place] = set()
        self.deleted: set[Place] = set()
        self._private = _split(workspace.private)
        self._settings = _split(workspace.settings)
        self._secrets = list(filter(names.is_secret, _split(workspace.secrets)))
        self._ignored = list(filter(names.is_secret, _split(workspace.ignored_secrets)))
        self._links = [
            (parts_of(absolute(link)), absolute(target)) for link, target in workspace.links.items()
        ]
        endings = ["/".join(parts[-2:]) for parts in self._private + self._settings if parts]
        known = "|".join(map(re.escape, [*endings, *_OUR_VARIABLES]))
        self._protected_name = re.compile(rf"(?<![\w-])(?:{known})(?![\w-]|\.\w)")
        self._count = 0

    def add(
        self, path: str, directories: Collection[str], use: Use, only: Sequence[str] = ()
    ) -> None:
        """Records a use of the path. `only` limits it to the files under it with these names."""
        if path in _STREAMS or (use is Use.MENTION and _is_too_long(path)):
            return
        found: set[Place] = set()
        for directory in directories:
            self._count += 1 + len(only)
            if self._count > MAX_PATHS or _is_too_long(path) or _is_too_long(directory):
                raise Unreadable(f"names over {MAX_PATHS:,} paths or a very long one; split it up")
            whole = path if path.startswith(("/", UNKNOWN)) else f"{directory}/{path}"
            found.update(self._places(whole, use, [folded(name) for name in only]))
        if use is Use.MENTION:
            found &= {Place.PROTECTED, Place.SECRET}
        (self.written if use in _CHANGES else self.read).update(found)
        if use is Use.DELETE:
            self.deleted.update(found)

    def scan(self, text: str) -> None:
        """Looks for the name of something protected in code, or other text that we cannot read."""
        if self._protected_name.search(folded(text)):
            self.read.add(Place.PROTECTED)

    def _places(self, path: str, use: Use, only: Sequence[str]) -> Iterator[Place]:
        if UNKNOWN in path:
            yield Place.UNKNOWN
            if self._protected_name.search(folded(path)):
                yield Place.PROTECTED
            if path.startswith(UNKNOWN):
                return
            path = path.replace(UNKNOWN, "*")
        # In some shells `.*` also matches `..`.
        upwards = "/".join(".." if could_be(part, "..") else part for part in path.split("/"))
        for each in {absolute(path), absolute(upwards)}:
            yield from self._places_at(each, use, only)
            yield from self._behind_links(parts_of(each), use, only)

    def _behind_links(self, parts: list[str], use: Use, only: Sequence[str]) -> Iterator[Place]:
        for link, target in (each for each in self._links if overlaps(parts, each[0])):
            if len(parts) >= len(link):
                yield from self._places_at("/".join([target, *parts[len(link) :]]), use, only)
            elif use is Use.SEARCH_ALL or "**" in parts:
                # Few searches follow the links that they meet, so leaving the project is let pass.
                yield from set(self._places_at(target, use, only)) - {Place.OUTSIDE}

    def _places_at(self, path: str, use: Use, only: Sequence[str]) -> Iterator[Place]:
        is_inside = f"{path}/".startswith(f"{self.project.rstrip('/')}/")
        yield Place.PROJECT if is_inside else Place.OUTSIDE
        parts = parts_of(path)
        # A project may itself be kept in a folder such as `.claude/worktrees`.
        own = parts[len(parts_of(self.project)) :] if is_inside else parts
        if self._is_protected(parts, use, only):
            yield Place.PROTECTED
        if use is not Use.LIST and (names.is_secret(own) or self._has_secret(parts, use, only)):
            yield Place.SECRET
        if use in _CHANGES and names.is_tooling(own):
            yield Place.TOOLING

    def _is_protected(self, parts: list[str], use: Use, only: Sequence[str]) -> bool:
        goes_down = use in _SEARCHES or use in _CHANGES_ALL or "**" in parts
        for private in self._private:
            if overlaps(parts, private) and (goes_down or len(parts) >= len(private)):
                return True
        for setting in (each for each in self._settings if overlaps(parts, each)):
            if "**" in parts:
                is_hit = use in _CHANGES and could_be(parts[-1], setting[-1])
            elif len(parts) < len(setting):
                is_hit = use in _CHANGES_ALL and _selects(only, setting[len(parts) - 1 :])
            else:
                is_hit = use in _CHANGES or (len(parts) == len(setting) and use is not Use.LIST)
            if is_hit:
                return True
        return False

    def _has_secret(self, parts: list[str], use: Use, only: Sequence[str]) -> bool:
        is_search = use in _SEARCHES
        if is_search and any(names.is_secret([name]) for name in only):
            return True
        for secret in self._secrets + self._ignored:
            if "**" in parts:
                is_hit = could_be(parts[-1], secret[-1], hidden=True)
            elif len(parts) < len(secret):
                # A search that names its files takes them even if git ignores them.
                is_seen = use is Use.SEARCH_ALL or bool(only) or secret in self._secrets
                is_hit = is_search and is_seen and _selects(only, secret[-1:])
            else:
                is_hit = len(parts) == len(secret)
            if is_hit and overlaps(parts[: parts.index("**")] if "**" in parts else parts, secret):
                return True
        return False


def _is_too_long(path: str) -> bool:
    return len(path) > MAX_LENGTH or path.count("/") > MAX_DEPTH


def _split(paths: Sequence[str]) -> list[list[str]]:
    return [parts_of(absolute(path)) for path in paths]


def _selects(only: Sequence[str], among: Sequence[str]) -> bool:
    return not only or any(could_be(part, name, hidden=True) for part in only for name in among)
