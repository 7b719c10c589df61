"""Loads YAML 1.2 as JSON values, and records the line of each value."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLWarning
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from orchestrator.domain.json import (
    MAX_DEPTH,
    InexactNumber,
    Json,
    JsonObject,
    Place,
    exact_float,
    well_formed_text,
)

MAX_BYTES = 2 * 2**20
# These two limits count an alias's content each time that it is used.
MAX_VALUES = 100_000
MAX_CHARACTERS = 4 * MAX_BYTES

"""The keys and indexes that lead to a value."""

_STANDARD = "tag:yaml.org,2002:"
# YAML 1.2 has no dates, though ruamel.yaml still tags them.
_TEXT = ("str", "timestamp", "value", "merge")
_TOO_DEEP = f"It nests deeper than {MAX_DEPTH} levels, or an alias refers to itself."


class YamlError(Exception):
    def __init__(self, source: str, line: int | None, problem: str):
        super().__init__(f"{source}:{line}: {problem}" if line else f"{source}: {problem}")
        self.source, self.line, self.problem = source, line, problem


@dataclass(frozen=True)
class Document:
    source: str
    value: Json
    lines: dict[Place, int]
    spellings: dict[Place, str]
    """The source text of each number and boolean."""

    def line_of(self, place: Iterable[str | int]) -> int | None:
        """Returns the line of a value or, if it does not exist, of its nearest parent."""
        steps = tuple(place)
        while steps and steps not in self.lines:
            steps = steps[:-1]
        return self.lines.get(steps)

    def error(self, place: Iterable[str | int], problem: str) -> YamlError:
        return YamlError(self.source, self.line_of(place), problem)


def load_file(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            return load(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise YamlError(str(path), None, f"{error.strerror}. Check the path.") from None


def load(content: bytes | str, source: str) -> Document:
    """Parses YAML. Errors name `source`, and never quote a line, which may hold a secret."""
    if len(content) > MAX_BYTES:
        raise YamlError(source, None, f"It is larger than {MAX_BYTES // 2**20} MiB. Split it up.")
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer, yaml.max_depth = _CountingComposer, MAX_DEPTH
    root = _compose(yaml, content, source)
    if yaml.version not in (None, (1, 2)):
        raise YamlError(source, None, "Only YAML 1.2 is read. Remove the %YAML line.")
    builder = _Builder(yaml, source)
    value = None if root is None else builder.value(root, (), 0)
    return Document(source, value, builder.lines, builder.spellings)


class _TooManyValues(Exception):
    pass


class _CountingComposer(Composer):
    """Stops parsing at the limit on values, since parsing is the slow part."""

    _count = 0

    def compose_node(self, parent: Node | None, index: object) -> object:
        self._count += 1
        if self._count > MAX_VALUES:
            raise _TooManyValues
        return super().compose_node(parent, index)


def _compose(yaml: YAML, content: bytes | str, source: str) -> Node | None:
    try:
        with warnings.catch_warnings(action="ignore", category=YAMLWarning):
            root: Node | None = yaml.compose(content)
            return root
    except _TooManyValues:
        raise YamlError(source, None, f"It has over {MAX_VALUES:,} values. Split it up.") from None
    except MaxDepthExceededError as error:
        raise YamlError(source, error.problem_mark.line + 1, _TOO_DEEP) from None
    except MarkedYAMLError as error:
        problem = error.problem
        if "'\\t'" in problem:
            problem = "found a tab; indent with spaces"
        elif "'`'" in problem:
            problem = "found a backtick; remove a Markdown code fence, or quote the text"
        elif error.context and error.context_mark:
            problem = f"{error.context} from line {error.context_mark.line + 1}, {problem}"
        if "\xa0".encode() in content if isinstance(content, bytes) else "\xa0" in content:
            problem += "; it also holds a no-break space, which YAML does not take for a space"
        line = error.problem_mark.line + 1
        raise YamlError(source, line, f"This is not valid YAML: {problem}.") from None
    except ReaderError as error:
        problem = f"Position {error.position} is not printable UTF-8. Save it as UTF-8 text."
        raise YamlError(source, None, problem) from None
    except (AssertionError, OverflowError, ValueError):
        problem = "This is not valid YAML: check its % directives and its \\U escapes."
        raise YamlError(source, None, problem) from None


class _Builder:
    def __init__(self, yaml: YAML, source: str):
        self.lines: dict[Place, int] = {}
        self.spellings: dict[Place, str] = {}
        self._constructor = yaml.constructor
        self._source = source
        self._values = self._characters = 0

    def value(self, node: Node, place: Place, depth: int) -> Json:
        if depth > MAX_DEPTH:
            raise self._error(node, _TOO_DEEP)
        self._count(node)
        self.spellings.pop(place, None)
        match node, str(node.tag).removeprefix(_STANDARD):
            case MappingNode(), "map":
                return self._mapping(node, place, depth)
            case SequenceNode(), "seq":
                items = list(enumerate(node.value))
                self.lines.update(((*place, n), _line(item)) for n, item in items)
                return [self.value(item, (*place, n), depth + 1) for n, item in items]
            case ScalarNode(), kind if kind in _TEXT:
                return well_formed_text(node.value)
            case ScalarNode(), "null" | "bool" | "int" | "float" as kind:
                if kind != "null":
                    self.spellings[place] = node.value
                return self._typed(node)
        raise self._error(node, "Tags are not read. If the ! is part of the text, quote the text.")

    def _mapping(self, node: Node, place: Place, depth: int) -> JsonObject:
        mapping: JsonObject = {}
        own: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise self._error(key, "A key must be text. Quote a value that starts with {.")
            self._count(key)
            if (name := well_formed_text(key.value)) in own:
                first = _line(own[name][0])
                raise self._error(key, f"`{name[:64]}` is also set on line {first}. Keep one.")
            own[name] = key, value
        if "<<" in own and own["<<"][0].tag == f"{_STANDARD}merge":
            key, merged = own.pop("<<")
            for base in reversed(merged.value) if isinstance(merged, SequenceNode) else [merged]:
                if not isinstance(base, MappingNode):
                    raise self._error(key, "`<<` merges mappings only.")
                mapping |= self.value(base, place, depth + 1)
        for name, (key, value) in own.items():
            self.lines[*place, name] = _line(key)
            mapping[name] = self.value(value, (*place, name), depth + 1)
        return mapping

    def _typed(self, node: Node) -> Json:
        try:
            value = self._constructor.construct_object(node)
            if value is None or math.isfinite(value):
                is_float = isinstance(value, float)
                return exact_float(node.value.replace("_", "")) if is_float else value
        except InexactNumber:
            problem = "This number has too many digits to keep. Round it, or quote it."
            raise self._error(node, problem) from None
        except (ValueError, LookupError, OverflowError):
            pass
        raise self._error(node, "JSON cannot hold this value. Quote it if it is text.")

    def _count(self, node: Node) -> None:
        self._values += 1
        self._characters += len(node.value) if isinstance(node, ScalarNode) else 0
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise self._error(
                node,
                f"With its aliases written out, it passes {MAX_VALUES:,} values or "
                f"{MAX_CHARACTERS:,} characters. Use fewer aliases, or split it up.",
            )

    def _error(self, node: Node, problem: str) -> YamlError:
        return YamlError(self._source, _line(node), problem)


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1
