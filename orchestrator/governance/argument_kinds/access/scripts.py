"""Follows a shell script, and records its commands and the files that they use."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

from orchestrator.domain.facts import Place
from orchestrator.governance.argument_kinds.access import git, launchers, patches, statements
from orchestrator.governance.argument_kinds.access.expansion import expand
from orchestrator.governance.argument_kinds.access.patterns import absolute, is_pattern
from orchestrator.governance.argument_kinds.access.places import UNKNOWN, Places, Use
from orchestrator.governance.argument_kinds.access.utilities import (
    RECURSIVE,
    SIMPLE,
    UTILITIES,
    Effect,
)
from orchestrator.governance.argument_kinds.errors import Unreadable
from orchestrator.governance.argument_kinds.shell import programs
from orchestrator.governance.argument_kinds.shell.scripts import MAX_NESTING, Statement
from orchestrator.governance.argument_kinds.shell.words import Word

UNCLEAR = "(unclear)"
"""Listed among the commands if the script may do more than the others show."""
_MAX_DIRECTORIES = 256
_MAX_EXPANDED = 2_000_000
_HIDDEN_PROGRAM = (
    "runs a program or a script that is known only when it runs; "
    "write the program's name out, or save the script to a file and run that"
)


class ScriptReader:
    def __init__(self, places: Places, directories: Collection[str]):
        self.commands: set[str] = set()
        self._places = places
        self._directories = set(directories)
        """Where the next command may start."""
        self._visited = set(directories)
        self._variables: dict[str, list[str]] = {}
        self._inputs: list[str] = []
        self._runs_unknown_code = False
        self._budget = _MAX_EXPANDED

    def read(self, script: str) -> None:
        if UNKNOWN in script:
            raise Unreadable("has a control character; remove it")
        self._script(script, 0)
        if UNCLEAR in self.commands or Place.UNKNOWN in self._places.read | self._places.written:
            # Whatever is not known may have come from any other part of the script.
            self._places.scan(script)
        for text in self._inputs if self._runs_unknown_code or UNCLEAR in self.commands else ():
            self._code(text)
            self.commands.update(launchers.own_commands_imported(text))

    def _script(self, script: str, depth: int) -> None:
        self._spend(len(script))
        reading = statements.read(script)
        self._inputs += reading.inputs
        if not reading.is_exact:
            self.commands.add(UNCLEAR)
        before, has_loop = "", False
        for statement in reading.statements:
            has_loop |= "do" in statement.keywords
            known = len(self._visited)
            self._statement(statement, depth)
            if has_loop and len(self._visited) > known:
                self.commands.add(UNCLEAR)
            # Only `cd folder && …` is sure to go on in that folder.
            moved = bool(statement.words) and statement.words[0].text == "cd"
            is_sure = statement.separator == "&&" and before not in ("||", "|", "|&")
            if statement.separator not in ("&&", "|") or (
                moved and (statement.keywords or not is_sure)
            ):
                self._directories = set(self._visited)
            before = statement.separator

    def _statement(self, statement: Statement, depth: int) -> None:
        outputs = set(statement.outputs)
        for word in statement.files:
            for path in self._expand([word]):
                self._use(path, Use.WRITE if word in outputs else Use.READ)
        words = statement.words
        if "for" in statement.keywords:
            self._assign(words[0].source if words else "", self._expand(words[2:]))
            return
        for index, word in enumerate(words):
            if not self._assignment(word):
                self._command(words[index:], depth)
                return

    def _assignment(self, word: Word) -> bool:
        if assigned := programs.ASSIGNMENT.match(word.source):
            value = Word(None, source=word.source[assigned.end() :] or "''")
            self._assign(assigned[1], self._expand([value]))
        return bool(assigned)

    def _assign(self, name: str, values: list[str]) -> None:
        self._variables[name] = [*self._variables.get(name, ()), *values, UNKNOWN]
        try:
            programs.require_harmless_variable(name)
        except Unreadable:
            self.commands.add(UNCLEAR)
            for value in values:
                self._code(value)

    def _expand(self, words: Sequence[Word]) -> list[str]:
        fixed = {"HOME": [self._places.home], "PWD": sorted(self._directories), "?": ["0"]}
        found = []
        for word in words:
            used = {n: v for n in re.findall(r"\w+", word.source) if (v := self._variables.get(n))}
            found += (texts := expand(word, used | fixed))
            self._spend(sum(map(len, texts)) + len(texts))
        if any(UNKNOWN in text for text in found):
            self._places.read.add(Place.UNKNOWN)
        return found

    def _spend(self, characters: int) -> None:
        self._budget -= characters
        if self._budget < 0:
            raise Unreadable(f"expands to over {_MAX_EXPANDED:,} characters; split it up")

    def _command(self, command: programs.Command, depth: int) -> None:
        if depth > MAX_NESTING:
            raise Unreadable(f"has programs that start each other more than {MAX_NESTING} deep")
        first, words = self._expand(command[:1]), self._expand(command[1:])
        if command[0].text is None:
            self.commands.add(UNCLEAR)
            first = [each for each in first if each != UNKNOWN] or first
        for program in first:
            program, *more = (command[0].text is None and program.split()) or [program]
            name = launchers.base_name(program)
            if UNKNOWN in name or (is_pattern(name) and name != "["):
                raise Unreadable(_HIDDEN_PROGRAM)
            if program != name:
                self.commands.add(program.replace(UNKNOWN, "…"))
                self._use(program, Use.MENTION)
            self.commands.update(launchers.own_command(name))
            self._program(name, more + words, command, depth)

    def _program(self, name: str, words: list[str], command: programs.Command, depth: int) -> None:
        try:
            started = list(programs.started_by([Word(name), *command[1:]]))
        except Unreadable:
            self.commands.add(UNCLEAR)
            started = []
            if name not in UTILITIES or name == "find":
                self._launcher(name, words, depth)
        if name in ("cd", "pushd"):
            self._change_directory(name, words)
        elif name == "git":
            self._git(words, command)
        elif name in UTILITIES:
            folders = (self._places.project, self._places.home, *self._visited)
            if name in ("cp", "mv") and words and words[-1].rstrip("/") in folders:
                words = [*words[:-1], f"{words[-1]}/."]  # It exists, so it is not replaced.
            self._effect(name, UTILITIES[name](words), words, command)
        elif name == "export":
            self.commands.add(name if all([*map(self._assignment, command[1:])]) else UNCLEAR)
            self.commands.update(() if words else [UNCLEAR])
        elif started or (name == "command" and words[:1] in (["-v"], ["-V"])):
            self.commands.add(name)
        else:
            self._other(name, words, depth)
        outer = set(self._directories)
        for each in started:
            if isinstance(each, str):
                self._script(each, depth + 1)
            else:
                self._command(each, depth + 1)
            self._directories |= outer

    def _change_directory(self, name: str, words: list[str]) -> None:
        self.commands.add(name)
        targets = [word for word in words if word not in ("--", "-P", "-L")] or [self._places.home]
        if len(targets) > 1:
            self.commands.add(UNCLEAR)
        self._directories = {
            folder
            for target in targets
            for folder in self._enter(UNKNOWN if target.startswith(("-", "+")) else target)
        }
        self._visited |= self._directories
        if len(self._visited) > _MAX_DIRECTORIES:
            raise Unreadable(
                "changes folder too often; join the commands with `&&`, or split it up"
            )

    def _enter(self, target: str) -> set[str]:
        self._use(target, Use.LIST)
        return {
            UNKNOWN if UNKNOWN in target + each and target[:1] != "/" else absolute(target, each)
            for each in self._directories
        }

    def _git(self, words: list[str], command: programs.Command) -> None:
        name, folders, effect = git.read(words)
        outer = self._directories
        for folder in folders:
            self._directories = self._enter(folder)
        if effect:
            self._effect(name, effect, words, command)
        else:
            self.commands.add(name.replace(UNKNOWN, "…"))
            self._mentions(words)
        self._directories = outer

    def _effect(
        self, name: str, effect: Effect, words: list[str], command: programs.Command
    ) -> None:
        self.commands.add(name)
        self.commands.update(f"{name} {each}".replace(UNKNOWN, "…") for each in effect.unlisted)
        for path, use in effect.files:
            self._places.add(path, self._directories, use, effect.only)
        if effect.unlisted:
            self._mentions(words)
        patterns = self._expand([word for word in command[1:] if word.may_split])
        # In the place of a search pattern or an option's value, further matches become operands.
        for pattern in set(patterns) - {path for path, _ in effect.files}:
            self._use(pattern, Use.WRITE if name == "sed" else Use.READ)
        # A wildcard may match a file whose name is an option, such as `--pre=sh`.
        if name not in SIMPLE and any(each[:1] in "*?[-" for each in patterns):
            self.commands.add(UNCLEAR)

    def _other(self, name: str, words: list[str], depth: int) -> None:
        self.commands.add(launchers.name_of(name, words))
        self._runs_unknown_code |= name != "gh"
        if name != "gh":
            self._mentions(words)
        for word in words:
            self._use(word, RECURSIVE.get(name, Use.MENTION))
        if name == "apply_patch":
            for path, use in patches.files_of("\n".join([*words, *self._inputs])):
                self._use(path, use)
        if name in launchers.REMOTE:
            self._launcher(name, words, depth)
        is_python = launchers.is_python(name)
        if is_python:
            self.commands.update(launchers.own_commands_imported(" ".join(words[:2])))
            self.commands.update(
                *(launchers.own_command(w[2:]) for w in words if w.startswith("-m"))
            )
        for index in launchers.program_positions(name, words):
            self.commands.update(launchers.own_command(words[index]))
            if is_python:
                self.commands.update(launchers.own_commands_imported(words[index]))
            else:
                self._command([_as_word(word) for word in words[index:]], depth + 1)

    def _launcher(self, name: str, words: list[str], depth: int) -> None:
        """Reads a program that starts another in a way that we cannot follow exactly."""
        scripts = [word for word in words if " " in word]
        operands = [word for word in words if not word.startswith("-")]
        if name in launchers.SHELLS or name in ("eval", "source", "."):
            is_asking = words in (["--version"], ["--help"])
            if not (operands or self._inputs or is_asking) or UNKNOWN in operands[:1]:
                raise Unreadable(_HIDDEN_PROGRAM)
            if name == "eval" and any(UNKNOWN in word for word in words):
                raise Unreadable(_HIDDEN_PROGRAM)
            scripts = [" ".join(words)] if name == "eval" else scripts
            scripts += [] if operands else self._inputs
        for word in words:
            self.commands.update(launchers.own_command(word) if name != "find" else ())
        for script in scripts:
            if depth >= MAX_NESTING:
                raise Unreadable(_HIDDEN_PROGRAM)
            with suppress(statements.NotAScript):
                self._script(script.replace(UNKNOWN, "${0}"), depth + 1)
        known = (i for i, word in enumerate(words) if word in UTILITIES or word in RECURSIVE)
        if (index := next(known, None)) is not None:
            self._command([_as_word(word) for word in words[index:]], depth + 1)

    def _mentions(self, words: list[str]) -> None:
        for word in words:
            self._code(word)
            for path in {word, word.partition("=")[2], word.rpartition("@")[2]} - {""}:
                self._use(re.sub("^~(?=/)", lambda _: self._places.home, path), Use.MENTION)

    def _code(self, text: str) -> None:
        self._places.scan(text)
        self.commands.update(launchers.own_commands_in_code(text))

    def _use(self, path: str, use: Use) -> None:
        self._places.add(path, self._directories, use)


def _as_word(text: str) -> Word:
    return Word(None, may_split=True) if text == UNKNOWN else Word(text)
