"""Works out the files and commands of one call, from the kinds of its arguments."""

import posixpath
import re
from collections.abc import Callable, Mapping
from itertools import takewhile

from orchestrator.domain.argument_kinds import ArgumentKind
from orchestrator.domain.facts import Files, Place
from orchestrator.domain.workspace import Workspace
from orchestrator.governance.argument_kinds.access import launchers, patches
from orchestrator.governance.argument_kinds.access.patterns import (
    absolute,
    alternatives,
    is_pattern,
)
from orchestrator.governance.argument_kinds.access.places import UNKNOWN, Places, Use
from orchestrator.governance.argument_kinds.access.utilities import file_names
from orchestrator.governance.argument_kinds.errors import Unreadable

_UNCLEAR_PATH = re.compile(r"^[~$%\s'\"@]|^[A-Za-z][\w+.-]*:|\\|[\s'\"]$|%[0-9A-Fa-f]{2}")


class CallReader:
    """`values` has an entry for each kind that the tool has, even if the call gives no value."""

    def __init__(
        self, values: Mapping[ArgumentKind, list[str]], workspace: Workspace, directory: str | None
    ):
        self._values, self._places = values, Places(workspace)
        self._directories = [absolute(directory or ".", self._places.project)]
        self._commands: set[str] = set()

    def read(self, *, is_read_only: bool) -> tuple[Files, list[str]]:
        places, given = self._places, self._values
        if folders := given.get(ArgumentKind.DIRECTORY):
            self._add(folders, Use.LIST)
            # Tools differ on whether a relative folder starts in the project.
            starts = {*self._directories, places.project}
            paths = [path for folder in folders for path in self._readings(folder)]
            self._directories = [absolute(path, start) for path in paths for start in starts]
        elif ArgumentKind.DIRECTORY in given and ArgumentKind.SHELL not in given:
            self._add(["."], Use.LIST)
        for kind in (ArgumentKind.PATH, ArgumentKind.SHELL, ArgumentKind.PATCH):
            if given.get(kind) == []:
                raise Unreadable(f"the call has no argument of the kind `{kind}`")
        self._add(given.get(ArgumentKind.PATH, []), Use.READ if is_read_only else Use.WRITE)
        self._search()
        readers: dict[ArgumentKind, Callable[[str], None]] = {
            ArgumentKind.SHELL: self._script,
            ArgumentKind.PATCH: self._patch,
            ArgumentKind.CODE: self._code,
        }
        for kind, reader in readers.items():
            try:
                for text in given.get(kind, ()):
                    reader(text)
            except Unreadable as error:
                raise Unreadable(f"the {kind} argument {error}") from None
        files = Files(
            read=sorted(places.read), written=sorted(places.written), deleted=sorted(places.deleted)
        )
        return files, sorted(self._commands)

    def _search(self) -> None:
        globs = self._values.get(ArgumentKind.GLOB, [])
        if ArgumentKind.SEARCH_PATH in self._values:
            # Claude Code takes several globs in one text.
            split = [part for glob in globs for each in alternatives(glob) for part in _parts(each)]
            self._add(
                self._values[ArgumentKind.SEARCH_PATH] or ["."], Use.SEARCH, file_names(split)
            )
            return
        for glob in (each for text in globs for each in alternatives(text)):
            fixed = "/".join(takewhile(lambda part: not is_pattern(part), glob.split("/")))
            folder = fixed or ("/" if glob.startswith("/") else ".")
            if ".." in glob[len(fixed) :].split("/"):
                self._places.read.add(Place.UNKNOWN)
            if ArgumentKind.DIRECTORY in self._values:
                self._add([folder], Use.LIST)
            else:
                self._add([folder], Use.SEARCH, [posixpath.basename(glob)] if fixed != glob else [])

    def _script(self, text: str) -> None:
        from orchestrator.governance.argument_kinds.access.scripts import ScriptReader

        reader = ScriptReader(self._places, self._directories)
        reader.read(text)
        self._commands |= reader.commands

    def _patch(self, text: str) -> None:
        if not (files := list(patches.files_of(text))):
            raise Unreadable("names no file; give each one a line such as `*** Update File: PATH`")
        for path, use in files:
            self._add([path], use)

    def _code(self, text: str) -> None:
        self._places.scan(text)
        self._commands.update(launchers.own_commands_in_code(text))

    def _add(self, paths: list[str], use: Use, only: list[str] | None = None) -> None:
        for path in paths:
            for reading in self._readings(path):
                self._places.add(reading, self._directories, use, only or ())

    def _readings(self, path: str) -> list[str]:
        """A tool may expand `~`, trim a path or decode it, so such a path is never certain."""
        if not _UNCLEAR_PATH.search(path):
            return [path]
        trimmed = path.strip(" \t\r\n'\"@").removeprefix("file://").replace("\\", "/")
        expanded = re.sub(r"^(~|\$HOME)(?=/|$)", lambda _: self._places.home, trimmed)
        return [path, expanded, UNKNOWN + path]


def _parts(globs: str) -> list[str]:
    return globs.replace(",", " ").split()
