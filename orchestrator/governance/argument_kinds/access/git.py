"""What git's subcommands do with their arguments."""

from collections.abc import Sequence

from orchestrator.governance.argument_kinds.access import utilities
from orchestrator.governance.argument_kinds.access.options import Syntax, parse
from orchestrator.governance.argument_kinds.access.places import Use
from orchestrator.governance.argument_kinds.access.utilities import Effect, on

_HISTORY = Syntax(
    "abcipqrstuwzBCEMRW",
    "nSGLU",
    "(short|num)?stat|name-(only|status)|cached|staged|oneline|graph|(no-)?(decorate|color|patch)"
    "|all|pretty|format|date|abbrev(-commit)?|follow|reverse|(no-)?merges|first-parent|check|count"
    "|summary|word-diff|unified|diff-filter|quiet|exit-code|left-right|no-ext-diff|merge-base"
    "|ignore-(all-space|space-change)|find-renames|branches|tags|remotes|numbered|email",
    "author|grep|since|until|after|before|max-count|skip",
)
_READING = {
    **dict.fromkeys(("diff", "log", "show", "shortlog", "rev-list", "stash list"), _HISTORY),
    **dict.fromkeys(("status", "rev-parse", "merge-base", "describe"), Syntax()),
    "blame": Syntax("bcelnpstwCM", "L", "(line-)?porcelain|date"),
    "ls-files": Syntax("cdimostz", long="cached|others|modified|deleted|ignored|exclude-standard"),
    "add": Syntax("AnNuv", long="all|update|dry-run|verbose|intent-to-add"),
    "commit": Syntax("aqsv", "mF", "all|amend|no-edit|quiet|signoff|allow-empty", "message|fixup"),
    "branch": Syntax("alrv", long="all|list|remotes|show-current|(no-)?merged|contains|sort"),
    "remote": Syntax("v", long="verbose"),
}
_NEW_BRANCH = {"checkout": "-b", "switch": "-c"}


def read(words: Sequence[str]) -> tuple[str, list[str], Effect | None]:
    """Returns the command's name, the folders given with `-C`, and its effect if that is known."""
    folders: list[str] = []
    unlisted: list[str] = []
    rest = iter(words)
    for word in rest:
        if word == "-C":
            folders.append(next(rest, ""))
        elif not word.startswith("-"):
            name, effect = _subcommand(word, list(rest))
            if effect:
                effect.unlisted = [*unlisted, *effect.unlisted]
            return " ".join(["git", *([] if effect else unlisted), name]), folders, effect
        elif word not in ("--no-pager", "-P"):
            unlisted.append(word.partition("=")[0])
            if word in ("-c", "--git-dir", "--work-tree", "--namespace"):
                next(rest, "")
    return "git", folders, None


def _subcommand(name: str, words: list[str]) -> tuple[str, Effect | None]:
    if name in ("stash", "remote") and words and not words[0].startswith("-"):
        name, words = f"{name} {words[0]}", words[1:]
    if len(words) == 2 and words[0] == _NEW_BRANCH.get(name) and not words[1].startswith("-"):
        return f"{name} {words[0]}", Effect()
    if name == "mv":
        return name, utilities.copy(words, moves=True)
    if name == "grep":
        found = parse(words, utilities.GREP)
        use = Use.SEARCH_ALL if found.unlisted else Use.SEARCH
        return name, on(utilities.searched(found), use, found)
    if name in _READING:
        found = parse(words, _READING[name])
        # A file may follow a revision, as in `HEAD:.env`, or a range of lines.
        named = [*found.operands, *found.values("F", "L")]
        paths = [*named, *(each.rpartition(":")[2] for each in named if ":" in each)]
        if name == "remote" and found.operands:
            found.unlisted.append(found.operands[0])
        if name == "add":  # What is added can be read with `git diff`.
            return name, on(paths or ["."], Use.SEARCH_ALL if found.unlisted else Use.SEARCH, found)
        # Given a folder outside the repository, `git diff` compares all that is in it.
        is_deep = name == "diff" and any(path.startswith(("/", "../")) for path in paths)
        is_deep |= found.has("no-index")
        return name, on(paths, Use.SEARCH_ALL if is_deep else Use.READ, found)
    return name, _discarding(name, words)


def _discarding(name: str, words: list[str]) -> Effect | None:
    found = parse(words, Syntax(with_value="em"))
    is_stash = name in ("stash", "stash push")
    if (name == "clean" and not found.has("n", "dry-run")) or (
        is_stash and found.has("u", "a", "include-untracked", "all")
    ):
        return on(found.operands or ["."], Use.DELETE, found)
    if name == "rm":
        return on(found.operands, Use.DELETE, found)
    if name in ("checkout", "restore"):
        return on([path for path in found.operands if path != "."], Use.WRITE_ALL, found)
    return None
