"""What the common file utilities do with their arguments."""

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise, takewhile

from orchestrator.governance.argument_kinds.access.options import Arguments, Syntax, parse
from orchestrator.governance.argument_kinds.access.patterns import alternatives
from orchestrator.governance.argument_kinds.access.places import Use


@dataclass
class Effect:
    files: list[tuple[str, Use]] = field(default_factory=list)
    only: Sequence[str] = ()
    """If given, it takes only the files with these names from the folders that it goes through."""
    unlisted: Sequence[str] = ()
    """Options that may do more than is known, such as run a program."""


def on(paths: Sequence[str], use: Use, found: Arguments, only: Sequence[str] = ()) -> Effect:
    return Effect([(path, use) for path in paths], only, found.unlisted)


def file_names(globs: Sequence[str]) -> list[str]:
    """Returns the last part of each glob that selects files. One with `!` only excludes."""
    selecting = (each for glob in globs if glob[:1] != "!" for each in alternatives(glob))
    return [posixpath.basename(each) or "*" for each in selecting]


def _plain(use: Use, syntax: Syntax, words: Sequence[str]) -> Effect:
    found = parse(words, syntax)
    return on(found.operands or ["."], use, found)


def _no_files(words: Sequence[str]) -> Effect:
    return Effect()


def _set(words: Sequence[str]) -> Effect:
    """With no option, it prints every variable."""
    return Effect(unlisted=[] if words else ["variables"])


def _date(words: Sequence[str]) -> Effect:
    found = parse(words, Syntax("uRI", "d", "utc|iso-8601", "date"))
    return Effect(unlisted=found.unlisted + ["-s" for each in found.operands if each[:1] != "+"])


def _uniq(words: Sequence[str]) -> Effect:
    found = parse(words, Syntax("cdui"))
    # A wildcard may become both the input and the output.
    is_one = len(found.operands) == 1 and not set(found.operands[0]) & set("*?[")
    return on(found.operands, Use.READ if is_one else Use.WRITE, found)


def _jq(words: Sequence[str]) -> Effect:
    found = parse(words, Syntax("rcenSsjMR", long="raw-output|compact-output|sort-keys|slurp"))
    if re.search(r"(?<![.\w])(env|ENV|import|include)\b", "".join(found.operands[:1])):
        found.unlisted.append("env")
    return on(found.operands[1:], Use.READ, found)


_SEARCH_FLAGS = (
    "colou?r|line-number|ignore-case|count|files-with(out)?-match(es)?|fixed-strings|word-regexp"
    "|invert-match|only-matching|quiet|(no|with)-filename|(extended|perl)-regexp"
)
_SEARCH_VALUES = "regexp|max-count|((after|before)-)?context"
GREP = Syntax(
    "EFGPHIRabchilLnoqrsvwxzZ",
    "eABCm",
    f"{_SEARCH_FLAGS}|recursive",
    f"{_SEARCH_VALUES}|include|exclude|exclude-dir",
)
_RG = Syntax(
    "FHINPSUabcilnopqsuvwx.",
    "eABCmMgtTd",
    f"{_SEARCH_FLAGS}|files|hidden|no-ignore(-vcs)?|(no-)?heading|smart-case|multiline|json|pcre2",
    f"{_SEARCH_VALUES}|i?glob|type|type-not|max-depth|max-columns|sort",
)


def searched(found: Arguments) -> list[str]:
    has_pattern = found.has("e", "regexp", "f", "file", "files")
    return found.operands[0 if has_pattern else 1 :] or ["."]


def _grep(words: Sequence[str]) -> Effect:
    found = parse(words, GREP)
    if not (found.has("r", "R", "recursive") or found.unlisted):
        return on(searched(found), Use.READ, found)
    # After an `--exclude`, grep also takes the files that no `--include` names.
    only = [] if found.has("exclude") else file_names(found.values("include"))
    return on(searched(found), Use.SEARCH_ALL, found, only)


def _rg(words: Sequence[str]) -> Effect:
    found = parse(words, _RG)
    use = Use.SEARCH_ALL if found.has("u", "no-ignore", "no-ignore-vcs") else Use.SEARCH
    only = file_names(found.values("g", "glob", "iglob"))
    return on(searched(found), Use.LIST if found.has("files") else use, found, only)


def _sed_pattern(end: str) -> str:
    return rf"(?:\\.|\[\^?+(?:\[:\w+:\]|[^\]\[\\{end}\n])++\]|[^\\\[{end}\n])*+{end}"


_ADDRESS = rf"(?:\d++|\$|/{_sed_pattern('/')})"
_SUBSTITUTION = "|".join(
    rf"s{end}{_sed_pattern(end)}(?:\\.|[^\\{end}\n])*+{end}[gpiI\d]*+"
    for end in ("/", r"\|", "#", ",", "@")
)
# Only printing, deleting and replacing. Other commands and flags use files or run programs.
_SED_SCRIPT = re.compile(
    rf"(?: *+(?:{_ADDRESS}(?:,\+?{_ADDRESS})?)?!? *+(?:[pdq=]|{_SUBSTITUTION}) *+(?:;|\Z))++"
)


def _sed(words: Sequence[str]) -> Effect:
    # The suffix for backups follows `-i` directly, or on macOS as a word of its own.
    kept = [word for before, word in pairwise(["", *words]) if (before, word) != ("-i", "")]
    kept = ["-i" if re.fullmatch(r"-i\.(bak|orig)", word) else word for word in kept]
    found = parse(kept, Syntax("nEri", "e", "quiet|regexp-extended", "expression"))
    scripts = found.values("e", "expression")
    files = found.operands if scripts else found.operands[1:]
    is_plain = all(map(_SED_SCRIPT.fullmatch, scripts or found.operands[:1]))
    if not is_plain or any(re.match("-[nEr]*i.", word) for word in kept):
        found.unlisted.append("script")
    return on(files, Use.WRITE if found.has("i", "in-place") else Use.READ, found)


def copy(words: Sequence[str], *, moves: bool = False) -> Effect:
    found = parse(words, Syntax("afinprvR", long="recursive|force|verbose|no-clobber"))
    *sources, target = found.operands or ["."]
    is_deep = moves or found.has("r", "R", "a", "recursive") or bool(found.unlisted)
    use = Use.WRITE_ALL if is_deep else Use.WRITE
    effect = on(sources, use if moves else Use.SEARCH_ALL if is_deep else Use.READ, found)
    # The target is either the new name, or a folder that gets each source under its old one.
    is_folder = posixpath.basename(target.rstrip("/")) in (".", "..")
    effect.files.append((target, Use.WRITE if is_folder else use))
    for source in sources:
        name = posixpath.basename(source.rstrip("/") if moves else source)
        effect.files.append((f"{target}/{'.' if name == '..' else name}", use))
    return effect


_FIND_FLAGS = re.compile(r"-(o|or|a|and|not|print0?|prune|empty|ls|quit|depth|executable|xdev)")
_FIND_TESTS = re.compile(
    r"-(i?(name|path|regex)|type|m(ax|in)depth|[acm](time|min)|size|newer|perm|user|printf)"
)
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")


def _find(words: Sequence[str]) -> Effect:
    unlisted = list(takewhile(lambda word: word in ("-H", "-L", "-P"), words))
    starts = list(takewhile(lambda word: word[:1] not in "-(!", words[len(unlisted) :]))
    rest, only, use = iter(words[len(unlisted) + len(starts) :]), [], Use.LIST
    for word in rest:
        if _FIND_TESTS.fullmatch(word):
            value = next(rest, "")
            only += [value] if word in ("-name", "-iname") and use is Use.LIST else []
        elif word in _FIND_ACTIONS:
            program, *_ = [*takewhile(lambda each: each not in (";", "+"), rest), ""]
            reads = program in ("cat", "grep", "rg", "head", "tail", "wc", "ls", "stat", "file")
            use = Use.SEARCH_ALL if reads and use in (Use.LIST, Use.SEARCH_ALL) else Use.WRITE_ALL
        elif word not in ("(", ")", "!") and not _FIND_FLAGS.fullmatch(word):
            unlisted.append(word)
            use = Use.DELETE if word == "-delete" else use
    # A test that is negated, or one of several choices, does not limit the names.
    for word, after in pairwise(words):
        is_name = after in ("-name", "-iname")
        if (word in ("!", "-not") and (is_name or after == "(")) or (
            word in ("-o", "-or", ",") and not is_name
        ):
            only = []
    return Effect([(start, use) for start in starts or ["."]], only, unlisted)


def _each(names: str, use: Use, syntax: Syntax | None = None) -> dict[str, "Utility"]:
    return dict.fromkeys(names.split(), partial(_plain, use, syntax or Syntax()))


Utility = Callable[[Sequence[str]], Effect]
# No option of these runs a program, so it does no harm if a wildcard turns into one.
SIMPLE: dict[str, Utility] = {
    **dict.fromkeys(("echo", "printf", "true", "false", ":", "sleep", "pwd", "tr"), _no_files),
    **dict.fromkeys(("which", "basename", "dirname", "whoami", "uname", "exit"), _no_files),
    "set": _set,
    **_each("ls stat realpath readlink test [", Use.LIST),
    **_each("du", Use.LIST, Syntax("achkmsx", "d", "summarize|human-readable", "max-depth")),
    **_each("cat nl cmp sha256sum md5sum shasum", Use.READ),
    **_each("wc", Use.READ, Syntax("clmwL", long="lines|words|bytes|chars")),
    **_each("head tail", Use.READ, Syntax(with_value="nc")),
    **_each("cut", Use.READ, Syntax(with_value="bcdf")),
    **_each("mkdir touch tee", Use.WRITE),
    "grep": _grep,
    "egrep": _grep,
    "fgrep": _grep,
}
UTILITIES: dict[str, Utility] = {
    **SIMPLE,
    **_each("tree", Use.LIST, Syntax("adfiFCh", "LIP", "dirsfirst|gitignore|noreport|prune")),
    **_each("file", Use.READ, Syntax("bi", long="mime(-type)?|brief")),
    **_each("sort", Use.READ, Syntax("bdfghnMrRsuVz", "kt", "unique|reverse|numeric-sort")),
    **_each("diff", Use.SEARCH_ALL, Syntax("abBciNqruwy", "U", "brief|color|unified|recursive")),
    **_each("rm rmdir unlink shred trash", Use.DELETE),
    "cp": copy,
    "mv": partial(copy, moves=True),
    "date": _date,
    "find": _find,
    "jq": _jq,
    "rg": _rg,
    "sed": _sed,
    "uniq": _uniq,
}
# Programs that are not understood, but are known to go through the folders that they are given.
RECURSIVE = {
    **dict.fromkeys(("tar", "zip", "7z", "rsync", "scp", "ln", "ag", "ack"), Use.SEARCH_ALL),
    **dict.fromkeys(("chmod", "chown", "chgrp"), Use.WRITE_ALL),
}
