"""Splits a script into tokens with tree-sitter.

Its grammar is made for editors, and sometimes divides text otherwise than a shell does. So the
space between the tokens, the comments and the here-documents are checked against the shell's rules.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from orchestrator.governance.argument_kinds.errors import Unreadable
from orchestrator.governance.argument_kinds.shell.words import RUNS_CODE, expand_quoted

UNCLEAR = "has syntax that does not parse, or that shells read differently"
KEYWORDS = {
    "if",
    "then",
    "elif",
    "else",
    "fi",
    "for",
    "while",
    "until",
    "do",
    "done",
    "!",
    "{",
    "}",
}
SEPARATORS = {";", "&", "&&", "||", "|", "|&", "(", ")", "\n"}
REDIRECTIONS = {">", ">>", ">|", "<", "&>", "&>>", ">&", "<&", ">&-", "<&-", "<<", "<<-", "<<<"}

_BASH = Language(tree_sitter_bash.language())
_GROUPS = {
    *("program", "list", "pipeline", "subshell", "compound_statement", "negated_command"),
    *("if_statement", "elif_clause", "else_clause", "for_statement", "while_statement", "do_group"),
    *("command", "declaration_command", "variable_assignments", "redirected_statement"),
    *("file_redirect", "heredoc_redirect", "herestring_redirect"),
    *("test_command", "unary_expression", "binary_expression"),
}
_UNSUPPORTED = {
    "function_definition": "defines a function",
    "case_statement": "has a `case` statement, which is not supported",
    "c_style_for_statement": RUNS_CODE,
    "((": RUNS_CODE,
    "[[": "has a `[[` test, which can run code; use `[`",
}
_GAP = re.compile(r"(?:[ \t](?:\\\n)*|\n)*+")
_LINE_END = re.compile(r"(?<!\\)\n")
_DELIMITER = re.compile(r"""(['"]?)([A-Za-z0-9_]{1,64})\1""")
_MAX_HERE_DOCUMENTS = 100
_CHUNK, _MAX_PASSES = 256, 50


class Kind(Enum):
    WORD = auto()
    SEPARATOR = auto()
    REDIRECTION = auto()


@dataclass(frozen=True)
class Token:
    kind: Kind
    text: str


def tokens_of(script: str) -> Iterator[Token]:
    """Leaves out comments, the numbers of file descriptors and the bodies of here-documents."""
    if re.search(r"[\x00-\x08\x0b-\x1f\x7f]", script):
        raise Unreadable("has a control character")
    position, before = 0, Token(Kind.SEPARATOR, "\n")
    here_document: tuple[str, str] | None = None
    for node in _leaves(script):
        start, end = node.start_byte, node.end_byte
        if node.type == "heredoc_body":
            continue
        if node.type == "heredoc_end":
            if not here_document or _here_document_end(script, position, *here_document) != end:
                raise Unreadable(UNCLEAR)
            position, here_document = end, None
            continue
        gap, text, position = script[position:start], script[start:end], end
        if not text or not _GAP.fullmatch(gap) or (here_document and "\n" in gap):
            raise Unreadable(UNCLEAR)
        if _LINE_END.search(gap):
            yield (before := Token(Kind.SEPARATOR, "\n"))
        if node.type == "comment":
            is_whole_line = "\n" not in text and script[end : end + 1] in ("", "\n")
            if not (is_whole_line and (gap or before.kind is Kind.SEPARATOR)):
                raise Unreadable(UNCLEAR)
            continue
        token = Token(_kind(text), text)
        if text.startswith("#") or (not gap and _would_join(before, token)):
            raise Unreadable(UNCLEAR)
        if re.fullmatch("[0-9]", text) and script.startswith(("<", ">"), end):
            before = Token(Kind.SEPARATOR, "\n")
            continue
        if before.text in ("<<", "<<-"):
            if here_document:
                raise Unreadable("has two here-documents on one line")
            here_document = (before.text, text)
        yield (before := token)
    if here_document or not _GAP.fullmatch(script, position):
        raise Unreadable(UNCLEAR)


def parse(script: str) -> Node:
    if script.count("<<") > _MAX_HERE_DOCUMENTS:
        raise Unreadable(f"has `<<` more than {_MAX_HERE_DOCUMENTS} times")
    # With one byte for each character, the offsets fit the script. The shell's syntax is ASCII.
    source = re.sub(r"[^\x00-\x7f]", "x", script).encode()
    reads_left = _MAX_PASSES * (len(source) // _CHUNK + 10)

    def read(offset: int, _: object) -> bytes:
        """Ends the text early if the parser keeps going back, which would take quadratic time."""
        nonlocal reads_left
        reads_left -= 1
        return source[offset : offset + _CHUNK] if reads_left > 0 else b""

    root = Parser(_BASH).parse(read).root_node
    if root.has_error or reads_left <= 0:
        raise Unreadable(UNCLEAR)
    return root


def _leaves(script: str) -> Iterator[Node]:
    pending = parse(script).children[::-1]
    while pending:
        node = pending.pop()
        if node.type in _UNSUPPORTED:
            raise Unreadable(_UNSUPPORTED[node.type])
        if node.type in _GROUPS:
            pending += reversed(node.children)
        else:
            yield node


def _kind(text: str) -> Kind:
    if text in SEPARATORS:
        return Kind.SEPARATOR
    return Kind.REDIRECTION if text in REDIRECTIONS else Kind.WORD


def _would_join(first: Token, second: Token) -> bool:
    """Whether a shell might read the two as one token, when no space stands between them."""
    if first.text == "\n":
        return False
    if first.kind is not Kind.WORD:
        return second.kind is not Kind.WORD and ")" not in (first.text, second.text)
    if second.kind is Kind.REDIRECTION:  # `10>` and `{name}>` choose a file descriptor.
        return first.text.isdigit() or first.text.endswith("}")
    return second.kind is Kind.WORD or second.text == "("


def _here_document_end(script: str, position: int, operator: str, delimiter: str) -> int | None:
    """Returns where a shell would end the here-document that starts on the next line."""
    word, start = _DELIMITER.fullmatch(delimiter), script.find("\n", position)
    if not word or start < 0 or script[position:start].strip(" \t"):
        return None
    indent = r"\t*" if operator == "<<-" else ""
    if not (last := re.compile(rf"\n{indent}{word[2]}(?=\n|\Z)").search(script, start)):
        return None
    if not word[1]:
        body = script[start : last.start() + 1]
        if "\\\n" in body:  # Joined lines could spell the delimiter.
            return None
        expand_quoted(body)
    return last.end()
