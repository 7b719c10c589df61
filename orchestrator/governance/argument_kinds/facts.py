"""Works out the facts that come from the kinds of a call's arguments."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from orchestrator.domain import facts
from orchestrator.domain.argument_kinds import ArgumentKind
from orchestrator.domain.facts import Facts, Files, Note, Paths, Sql
from orchestrator.domain.json import JsonObject
from orchestrator.domain.workspace import Workspace
from orchestrator.governance.argument_kinds import paths
from orchestrator.governance.argument_kinds.errors import Unreadable
from orchestrator.registry.tools.tables import ToolSpec

if TYPE_CHECKING:
    from orchestrator.governance.argument_kinds.shell.scripts import Script

T = TypeVar("T")

MAX_VALUES = 1000
MAX_CHARACTERS = 100_000
"""Both limits are for one argument."""
MAX_FOLDERS = 10_000
_MAX_SHOWN = 10


def facts_of(
    tool: ToolSpec,
    arguments: JsonObject,
    names: Collection[str],
    *,
    directory: str | None = None,
    workspace: Workspace | None = None,
) -> Facts:
    """Returns each named fact, or why there is none. A parser is imported on its first use."""
    call, found = _Call(tool, arguments, directory or tool.base_directory, workspace), Facts()
    for name in sorted(names):
        try:
            found = found.merged(_READERS[name](call))
        except Unreadable as error:
            found = found.merged(Facts(unknown={name: str(error)}))
    return found


@dataclass
class _Call:
    tool: ToolSpec
    arguments: JsonObject
    directory: str | None
    workspace: Workspace | None

    def paths(self) -> Facts:
        base = self.directory
        self._require_values(ArgumentKind.PATH, ArgumentKind.SHELL)
        found = set(self._read(ArgumentKind.PATH, lambda path: paths.resolve(path, base)))
        found.update(*self._read(ArgumentKind.SHELL, lambda text: _script(text).paths(base)))
        all_under: set[str] | None = None
        any_under: set[str] = set()
        for folders in map(paths.folders_holding, found):
            all_under = folders if all_under is None else all_under & folders
            any_under |= folders
            if len(any_under) > MAX_FOLDERS:
                raise Unreadable(f"the call names more than {MAX_FOLDERS:,} files and folders")
        return Facts(
            paths=Paths(all_under=sorted(all_under or ()), any_under=sorted(any_under)),
            notes=_note(facts.PATHS, "This names the path", found),
        )

    def hosts(self) -> Facts:
        from orchestrator.governance.argument_kinds.hosts import host_of

        self._require_values(ArgumentKind.URL)
        found = sorted(set(self._read(ArgumentKind.URL, host_of)))
        return Facts(hosts=found, notes=_note(facts.HOSTS, "This names the host", found))

    def email_domains(self) -> Facts:
        from orchestrator.governance.argument_kinds.hosts import domains_of

        self._require_values(ArgumentKind.EMAIL)
        found = _union(self._read(ArgumentKind.EMAIL, domains_of))
        notes = _note(facts.EMAIL_DOMAINS, "This has mail addresses at the domain", found)
        return Facts(email_domains=found, notes=notes)

    def programs(self) -> Facts:
        self._require_values(ArgumentKind.SHELL)
        found = _union(self._read(ArgumentKind.SHELL, lambda text: _script(text).programs))
        return Facts(programs=found, notes=_note(facts.PROGRAMS, "This runs the program", found))

    def sql(self) -> Facts:
        from orchestrator.governance.argument_kinds.sql import statements

        self._require_values(ArgumentKind.SQL)
        found = self._read(ArgumentKind.SQL, statements.read)
        kinds, tables = _union(each[0] for each in found), _union(each[1] for each in found)
        opening = f"This SQL ({', '.join(kinds)}) names the table"
        return Facts(sql=Sql(kinds=kinds, tables=tables), notes=_note(facts.SQL, opening, tables))

    def files(self) -> Facts:
        return Facts(files=self._access[0])

    def commands(self) -> Facts:
        self._require_values(ArgumentKind.SHELL, ArgumentKind.CODE)
        found = self._access[1]
        return Facts(commands=found, notes=_note(facts.COMMANDS, "This runs the command", found))

    @cached_property
    def _access(self) -> tuple[Files, list[str]]:
        from orchestrator.governance.argument_kinds.access.calls import CallReader

        if self.workspace is None:
            raise Unreadable("the call has no `workspace`, which `agentic hook` sends")
        values: dict[ArgumentKind, list[str]] = {}
        for name, kind in self.tool.argument_kinds.items():
            value = self.arguments.get(name)
            try:
                # A patch or a tool's whole input may be as long as the files that it writes.
                is_long = kind in (ArgumentKind.PATCH, ArgumentKind.CODE) and isinstance(value, str)
                texts = (
                    [] if value in (None, "") else [str(value)] if is_long else self._texts(name)
                )
            except Unreadable as error:
                raise Unreadable(f"the argument `{name}` {error}") from None
            values.setdefault(kind, []).extend(texts)
        if values.keys() <= {ArgumentKind.URL, ArgumentKind.EMAIL, ArgumentKind.SQL}:
            raise Unreadable("the tool has no argument of a kind that names files")
        reader = CallReader(values, self.workspace, self.directory)
        return reader.read(is_read_only=self.tool.category == "read-only")

    def _require_values(self, *kinds: ArgumentKind) -> None:
        """A tool may take an empty list to mean everything, so one alone proves nothing."""
        named = [name for name, kind in self.tool.argument_kinds.items() if kind in kinds]
        if not named:
            raise Unreadable(f"the tool has no argument of the kind `{kinds[0]}`")
        if all(self.arguments.get(name) == [] for name in named):
            raise Unreadable(f"the argument `{named[0]}` is an empty list")

    def _read(self, kind: ArgumentKind, read: Callable[[str], T]) -> list[T]:
        found: list[T] = []
        for name in (name for name, its in self.tool.argument_kinds.items() if its is kind):
            try:
                found += map(read, self._texts(name))
            except Unreadable as error:
                raise Unreadable(f"the argument `{name}` {error}") from None
        return found

    def _texts(self, name: str) -> list[str]:
        if (value := self.arguments.get(name)) is None:
            raise Unreadable("is missing, and the tool's default is not known")
        texts = value if isinstance(value, list) else [value]
        if not all(isinstance(text, str) for text in texts):
            raise Unreadable("is neither text nor a list of texts")
        if len(texts) > MAX_VALUES or sum(map(len, texts)) > MAX_CHARACTERS:
            raise Unreadable(f"has over {MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters")
        return texts


_READERS: dict[str, Callable[[_Call], Facts]] = {
    facts.PATHS: _Call.paths,
    facts.HOSTS: _Call.hosts,
    facts.EMAIL_DOMAINS: _Call.email_domains,
    facts.PROGRAMS: _Call.programs,
    facts.SQL: _Call.sql,
    facts.FILES: _Call.files,
    facts.COMMANDS: _Call.commands,
}


def _script(text: str) -> "Script":
    from orchestrator.governance.argument_kinds.shell.scripts import Script

    return Script(text)


def _union(groups: Iterable[Iterable[str]]) -> list[str]:
    return sorted({member for group in groups for member in group})


def _note(fact: str, opening: str, members: Collection[str]) -> list[Note]:
    if not members:
        return []
    shown = ", ".join(sorted(members)[:_MAX_SHOWN])
    more = f" and {len(members) - _MAX_SHOWN} more" if len(members) > _MAX_SHOWN else ""
    return [Note(fact=fact, text=f"{opening}{'s' * (len(members) > 1)} {shown}{more}.")]
