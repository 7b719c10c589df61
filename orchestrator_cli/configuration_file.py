"""Reads configuration from files and folders, and keeps the file and line of each item."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.domain.json import Json, Place, map_texts
from orchestrator.infra.yaml_files import Document, YamlError, load_file

MAX_FILES = 5000
TESTS = "tests"

_SUFFIXES = (".yaml", ".yml")
_REFERENCE = re.compile(
    r"\$(?P<escaped>\$)?\{(?:(?P<name>[A-Za-z_][A-Za-z0-9_]*)(?P<keep>:keep)?\})?"
)


@dataclass(frozen=True)
class Item:
    """One entry of a list such as `tools:`, as it was written."""

    value: Json
    document: Document
    place: Place

    @property
    def location(self) -> str:
        return f"{self.document.source}:{self.document.line_of(self.place)}"

    def error(self, place: Iterable[str | int], problem: str) -> YamlError:
        """`place` leads from the item to the value that is wrong."""
        return self.document.error((*self.place, *place), problem)

    def variables(self) -> Iterator[tuple[Place, str]]:
        """Yields the name of each variable that it uses, after its place in the item."""
        waiting: list[tuple[Place, Json]] = [((), self.value)]
        for place, value in waiting:
            if isinstance(value, dict):
                waiting += [((*place, key), each) for key, each in value.items()]
            elif isinstance(value, list):
                waiting += [((*place, n), each) for n, each in enumerate(value)]
            elif isinstance(value, str):
                used = (found for found in _REFERENCE.finditer(value) if not found["escaped"])
                yield from ((place, found["name"]) for found in used if found["name"])

    def expanded(
        self,
        variables: Mapping[str, str],
        if_unset: Callable[[str], str] | None = None,
        if_kept: Callable[[str], str] | None = None,
    ) -> Json:
        """Expands `${NAME}` in parsed values, so that a variable cannot change the structure.

        A variable that is not set is an error, unless `if_unset` gives its text. For one
        that is written `${NAME:keep}`, `if_kept` comes first.
        """

        def substitute(reference: re.Match[str], place: Place) -> str:
            if reference["escaped"]:
                return reference[0][1:]
            if not (name := reference["name"]):
                raise self.error(place, "Write a variable as ${NAME}, and a plain ${ as $${.")
            if name in variables:
                return variables[name]
            if if_kept and reference["keep"]:
                return if_kept(name)
            if if_unset:
                return if_unset(name)
            raise self.error(place, f"The variable {name} is not set. Export it first.")

        def expand(place: Place, text: str) -> str:
            return _REFERENCE.sub(lambda found: substitute(found, place), text)

        return map_texts(self.value, expand)


@dataclass
class Files:
    resources: dict[str, list[Item]] = field(default_factory=dict)
    tests: list[Item] = field(default_factory=list)
    documents: list[Document] = field(default_factory=list)

    def error(self, place: Sequence[str | int], problem: str) -> YamlError:
        """`place` starts with a resource's name, and an index into its items from all files."""
        match place:
            case [str(name), int(index), *inner] if index < len(self.resources.get(name, ())):
                return self.resources[name][index].error(inner, problem)
        for document in self.documents:
            if tuple(place[:1]) in document.lines:
                return document.error(place[:1], problem)
        return YamlError(", ".join(each.source for each in self.documents[:3]), None, problem)


def load_paths(paths: Sequence[Path], *, prune: bool = False) -> Files:
    """Reads files, and the YAML files in folders at any depth. Raises YamlError."""
    files = Files()
    for path in _yaml_files(paths):
        document = load_file(path)
        files.documents.append(document)
        for name, items in _lists(document, prune):
            (files.tests if name == TESTS else files.resources.setdefault(name, [])).extend(items)
    for name, items in files.resources.items():
        _refuse_twins(name, items)
    return files


def _yaml_files(paths: Sequence[Path]) -> list[Path]:
    found: list[Path] = []
    seen: set[Path] = set()

    def visit(path: Path) -> bool:
        """Returns whether the path is a file, or leads to one."""
        if (real := path.resolve()) in seen:
            return True
        seen.add(real)
        if not path.is_dir():
            found.append(path)
            if len(found) > MAX_FILES:
                raise YamlError(str(path), None, f"There are over {MAX_FILES:,} files. Join some.")
            return True
        entries = sorted(each for each in path.iterdir() if not each.name.startswith("."))
        wanted = (each for each in entries if each.is_dir() or each.suffix.lower() in _SUFFIXES)
        return sum(map(visit, wanted)) > 0

    for path in paths:
        try:
            if not visit(path):
                raise YamlError(str(path), None, "It holds no .yaml or .yml file. Check the path.")
        except OSError as error:
            source = str(error.filename or path)
            raise YamlError(source, None, f"{error.strerror}. Check the path.") from None
        except RuntimeError:
            raise YamlError(str(path), None, "A link in it leads to itself. Remove it.") from None
    return found


def _lists(document: Document, prune: bool) -> Iterator[tuple[str, list[Item]]]:
    if not isinstance(document.value, dict):
        raise document.error((), "It must hold keys such as `agents:` and `tools:`, each a list.")
    for name, values in document.value.items():
        if values is None and prune and name != TESTS:
            raise document.error([name], f"To delete all {name}, write `{name}: []`.")
        if not isinstance(values, list | None):
            raise document.error([name], f"`{name}` must be a list. Start each item with `- `.")
        yield name, [Item(value, document, (name, n)) for n, value in enumerate(values or [])]


def _refuse_twins(resource: str, items: list[Item]) -> None:
    # Two people may have the same name.
    for key in ("id",) if resource == "users" else ("id", "name"):
        first: dict[str, Item] = {}
        for item in items:
            name = item.value.get(key) if isinstance(item.value, dict) else None
            if isinstance(name, str) and (twin := first.setdefault(name, item)) is not item:
                raise item.error(
                    (),
                    f"{name[:128]!r} is listed twice under `{resource}`: here and at "
                    f"{twin.location}. Keep one.",
                )
