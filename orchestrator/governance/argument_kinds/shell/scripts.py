"""Finds the programs that a script runs, and the files that it redirects to or from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from orchestrator.governance.argument_kinds import paths
from orchestrator.governance.argument_kinds.errors import Unreadable
from orchestrator.governance.argument_kinds.shell import programs
from orchestrator.governance.argument_kinds.shell.tokens import KEYWORDS, UNCLEAR, Kind, tokens_of
from orchestrator.governance.argument_kinds.shell.words import Word, read_word

MAX_NESTING = 8
_NOT_FILES = {"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"}
_CHANGES_FOLDER = {"cd", "pushd", "popd", "chdir"}


@dataclass
class Statement:
    """What stands between two separators."""

    keywords: list[str] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)
    files: list[Word] = field(default_factory=list)
    outputs: list[Word] = field(default_factory=list)
    """Those of the files that are written."""
    separator: str = ""


class Script:
    def __init__(self, text: str):
        self.programs: list[str] = []
        self._nested_files: list[Word] = []
        self._statements = list(statements_of(text))
        for statement in self._statements:
            self._add(_command(statement), depth=0)
        if not self.programs and not any(each.files for each in self._statements):
            raise Unreadable("has no command")

    def paths(self, base: str | None) -> list[str]:
        """Returns the targets of its redirections. A program's own arguments are not paths."""
        found = []
        own = [word for statement in self._statements for word in statement.files]
        for words, start in ((own, self._start()), (self._nested_files, None)):
            for word in words:
                if (path := word.known("the target of a redirection")) in _NOT_FILES:
                    continue
                if path.startswith("/"):
                    found.append(paths.resolve(path, None))
                elif start is None:
                    raise Unreadable("redirects to a relative path in a folder that is not certain")
                else:
                    found.append(paths.resolve(path, paths.resolve(start, base)))
        return found

    def _start(self) -> str | None:
        """Returns where relative paths start, if that is the same however the commands end."""
        moves = sum(program in _CHANGES_FOLDER for program in self.programs)
        if not moves:
            return "."
        first, *rest = self._statements
        texts = [word.text or "-" for word in first.words]
        is_chain = first.separator == "&&" and all(s.separator in ("&&", "|") for s in rest[:-1])
        is_plain = len(texts) == 2 and texts[0] == "cd" and not (first.keywords or first.files)
        return texts[1] if moves == 1 and is_chain and is_plain and texts[1][0] != "-" else None

    def _add(self, command: programs.Command, depth: int) -> None:
        if not command:
            return
        if depth > MAX_NESTING:
            raise Unreadable(f"has programs that start each other more than {MAX_NESTING} deep")
        self.programs.append(programs.program_of(command))
        for started in programs.started_by(command):
            if isinstance(started, str):
                for statement in statements_of(started):
                    self._nested_files += statement.files
                    self._add(_command(statement), depth + 1)
            else:
                self._add(started, depth + 1)


def statements_of(script: str) -> Iterator[Statement]:
    statement, tokens = Statement(), tokens_of(script)
    is_redirected = takes_no_more_words = False
    for token in tokens:
        if token.kind is Kind.SEPARATOR:
            if token.text == "(" and statement.words:
                raise Unreadable(UNCLEAR)
            if token.text != "\n" or statement != Statement():
                statement.separator = token.text
                yield statement
            statement, is_redirected, takes_no_more_words = Statement(), False, False
        elif token.kind is Kind.REDIRECTION:
            is_redirected = True
            # A POSIX shell reads `a &> file b` as the two commands `a &` and `> file b`.
            takes_no_more_words |= token.text.startswith("&")
            if token.text.endswith("&-"):
                continue
            if not (target := next(tokens, None)) or target.kind is not Kind.WORD:
                raise Unreadable(UNCLEAR)
            word = read_word(target.text)
            if token.text.endswith("&"):
                # Bash expands a file's name twice here.
                if not re.fullmatch("[0-9]|-", target.text):
                    raise Unreadable("has `>&` or `<&` before a file's name; use `>` or `<`")
            elif not token.text.startswith("<<"):
                statement.files.append(word)
                if ">" in token.text:
                    statement.outputs.append(word)
        elif takes_no_more_words:
            raise Unreadable(UNCLEAR)
        elif token.text in KEYWORDS and not (
            statement.words or is_redirected or "for" in statement.keywords
        ):
            statement.keywords.append(token.text)
        else:
            statement.words.append(read_word(token.text))
    if statement != Statement():
        yield statement


def _command(statement: Statement) -> programs.Command:
    """Returns the program and its arguments, after checking the variables that it sets."""
    words = statement.words
    if "for" in statement.keywords:
        if len(words) < 2 or words[1].source != "in":
            raise Unreadable(UNCLEAR)
        programs.require_harmless_variable(words[0].source)
        return ()
    for index, word in enumerate(words):
        if not (assigned := programs.ASSIGNMENT.match(word.source)):
            return words[index:]
        programs.require_harmless_variable(assigned[1])
    return ()
