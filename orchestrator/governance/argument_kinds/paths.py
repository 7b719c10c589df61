"""Resolves POSIX paths as text, and finds the folders that hold them."""

import posixpath
import re
import unicodedata
from itertools import accumulate

from orchestrator.governance.argument_kinds.errors import Unreadable

MAX_LENGTH = 4096
MAX_DEPTH = 64

_AMBIGUOUS = {
    r"[\x00-\x1f\x7f-\x9f]": "a control character",
    r"\\|^[A-Za-z]:": "a backslash or a drive letter, as on Windows",
    r"^[A-Za-z][A-Za-z0-9+.-]*:/|^(?i:file):": "a URL's scheme",
    r"^[~$%]|\$[{(]": "a `~` or a variable, which the tool might expand",
    r"[*?]|\{[^{},]*,": "a wildcard",
    r"^[\s'\"]|[\s'\"]$": "a space or a quote at one end, which the tool might remove",
    r"(?i)%(2e|2f|5c|00|25)": "a percent-encoded dot or slash",
    r"(^|/)(\.{3,}|\.+ [. ]*)(/|$)": "a name made of dots, which some systems read as `..`",
}


def resolve(path: str, base: str | None) -> str:
    """Returns the absolute path, without `.`, `..` or `//`. Symbolic links cannot be seen."""
    if not 0 < len(path) <= MAX_LENGTH:
        raise Unreadable(f"has a path that is empty or longer than {MAX_LENGTH:,} characters")
    folded = unicodedata.normalize("NFKC", path)
    for pattern, what in _AMBIGUOUS.items():
        if re.search(pattern, folded):
            raise Unreadable(f"has a path with {what}")
    if any(folded.count(mark) != path.count(mark) for mark in ("/", "../")) or (
        folded.endswith("..") != path.endswith("..")
    ):
        raise Unreadable("has a path with a character that imitates a dot or a slash")
    if not path.startswith("/"):
        if base is None:
            raise Unreadable("has a relative path, and the tool has no `baseDirectory`")
        path = f"{resolve(base, None)}/{path}"
    # normpath keeps two leading slashes.
    resolved = posixpath.normpath("/" + path.lstrip("/"))
    if resolved.count("/") > MAX_DEPTH:
        raise Unreadable(f"has a path more than {MAX_DEPTH} folders deep")
    return resolved


def folders_holding(path: str) -> set[str]:
    """Includes the path itself, so that listing `/data` counts as under `/data`."""
    return {"/", *accumulate(f"/{name}" for name in path.split("/") if name)}
