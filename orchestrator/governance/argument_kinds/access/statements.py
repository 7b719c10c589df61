"""Splits any script into statements, and says whether that reading is exact."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from orchestrator.governance.argument_kinds.errors import Unreadable
from orchestrator.governance.argument_kinds.shell.scripts import Statement, statements_of
from orchestrator.governance.argument_kinds.shell.tokens import parse
from orchestrator.governance.argument_kinds.shell.words import Word, read_word

# How assistants pass a commit message of several lines.
_QUOTED_TEXT = re.compile(r""""\$\(cat <<\ ?(['"])(\w+)\1\n(.*?)\n\2\n[ \t]*\)\"""", re.DOTALL)
_PLAIN_BRACKETS = re.compile(r"""(?<!\\)\([^()'"`\\#\n]*\)""")
_COMMANDS = ("command", "declaration_command", "unset_command")
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_MAX_DEPTH_FACTOR = 20


class NotAScript(Unreadable):
    """The text does not parse."""


@dataclass
class Reading:
    statements: list[Statement]
    is_exact: bool
    """If not, it has the commands that the parser found, in no reliable order."""
    inputs: list[str]
    """The text of its here-documents and here-strings."""


def read(script: str) -> Reading:
    try:
        nodes = list(_descendants(parse(script)))
    except Unreadable as error:
        raise NotAScript(f"{error}; write it as several simple commands") from None
    inputs = [
        _text(script, node).removeprefix("<<<")
        for node in nodes
        if node.type in ("heredoc_body", "herestring_redirect")
    ]
    try:
        return Reading(_exactly(script, nodes), True, inputs)
    except Unreadable:
        commands = (node for node in nodes if node.type in (*_COMMANDS, "variable_assignment"))
        if sum(n.end_byte - n.start_byte for n in commands) > _MAX_DEPTH_FACTOR * len(script):
            raise Unreadable("nests commands too deeply; write several simple ones") from None
        return Reading([each for node in nodes for each in _loosely(script, node)], False, inputs)


def _exactly(script: str, nodes: list[Node]) -> list[Statement]:
    if any(_has_variable_input(script, node) for node in nodes):
        raise Unreadable("has a variable in its input")
    pieces, literals, position = [], set(), 0
    for node in nodes:
        if node.type != "string" or node.start_byte < position:
            continue
        if not (quoted := _QUOTED_TEXT.fullmatch(script, node.start_byte, node.end_byte)):
            continue
        # Bash 3 ends the substitution at a stray bracket, even inside the here-document.
        lines, stray = quoted[3].split("\n"), ")" in _PLAIN_BRACKETS.sub("", quoted[3])
        if not stray and not any(line.startswith(quoted[2]) for line in lines):
            literals.add(literal := shlex.quote(quoted[3]))
            pieces += [script[position : node.start_byte], literal]
            position = node.end_byte
    statements = list(statements_of("".join(pieces) + script[position:]))
    if not literals <= {word.source for each in statements for word in each.words}:
        raise Unreadable("has a here-document that is only part of a word")
    return statements


def _has_variable_input(script: str, node: Node) -> bool:
    if node.type == "herestring_redirect":
        return "$" in _text(script, node)
    children = node.children if node.type == "heredoc_redirect" else []
    texts = {child.type: _text(script, child) for child in children}
    return "$" in texts.get("heredoc_body", "") and texts.get("heredoc_start", "")[:1] not in "'\""


def _loosely(script: str, node: Node) -> Iterator[Statement]:
    def words(nodes: list[Node]) -> list[Word]:
        return [_word(_text(script, each)) for each in nodes if each.type not in _REDIRECTS]

    if node.type in _COMMANDS:
        yield Statement(words=words(node.children))
    elif node.type == "variable_assignment":
        yield Statement(words=words([node]))
    elif node.type == "for_statement":
        name, values = map(node.children_by_field_name, ("variable", "value"))
        yield Statement(["for"], [*words(name), Word("in", source="in"), *words(values)])
    elif node.type == "file_redirect":
        files = words(node.children_by_field_name("destination"))
        is_output = any(">" in child.type for child in node.children)
        yield Statement(files=files, outputs=files if is_output else [])


def _word(source: str) -> Word:
    try:
        return read_word(source)
    except Unreadable:
        return Word(None, may_split=True, source=source)


def _text(script: str, node: Node) -> str:
    return script[node.start_byte : node.end_byte]


def _descendants(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.children)
