"""Compares paths that may hold wildcards, without seeing the disk."""

import posixpath
import re
import unicodedata
from collections.abc import Sequence
from fnmatch import fnmatchcase

from orchestrator.governance.argument_kinds.errors import Unreadable

MAX_ALTERNATIVES = 256
_BRACES = re.compile(r"\{([^{},]*+,[^{}]*+|-?\w++\.\.[-\w.]++)\}")


def absolute(path: str, directory: str = "/") -> str:
    return posixpath.normpath("/" + posixpath.join(directory, path).lstrip("/"))


def folded(text: str) -> str:
    """Many disks ignore letter case, and how an accent is encoded."""
    return unicodedata.normalize("NFKC", text).casefold()


def parts_of(path: str) -> list[str]:
    return [folded(part) for part in path.split("/") if part]


def is_pattern(text: str) -> bool:
    return "*" in text or "?" in text or "[" in text


def could_be(part: str, name: str, *, hidden: bool = False) -> bool:
    """Unless `hidden` is set, a wildcard at the start skips names that begin with a dot."""
    if part == name or not is_pattern(part):
        return part == name
    if name.startswith(".") and part[0] in "*?[" and not hidden:
        return False
    # Shells differ on what brackets may hold, so they stand for anything.
    before, _, rest = part.partition("[")
    inside, closed, after = rest.rpartition("]")
    return fnmatchcase(name, f"{before}{'*' if ']' in inside else '?'}{after}" if closed else part)


def overlaps(pattern: Sequence[str], path: Sequence[str]) -> bool:
    """Whether one of the two could be the other, or a folder that holds it."""
    for part, name in zip(pattern, path, strict=False):
        if not could_be(part, name):
            return False
        if part == "**":
            break
    return True


def alternatives(text: str) -> list[str]:
    """Expands `{a,b}`. A range such as `{1..9}` becomes a wildcard."""
    done, pending = [], [text]
    for _ in range(2 * MAX_ALTERNATIVES):
        each = pending.pop()
        if braces := _BRACES.search(each):
            choices = braces[1].split(",") if "," in braces[1] else ["*"]
            if len(pending) + len(choices) > MAX_ALTERNATIVES:
                break
            pending += (each[: braces.start()] + c + each[braces.end() :] for c in choices[::-1])
        else:
            done.append(each)
        if not pending:
            return done
    raise Unreadable(f"has braces with over {MAX_ALTERNATIVES} alternatives; use a wildcard")
