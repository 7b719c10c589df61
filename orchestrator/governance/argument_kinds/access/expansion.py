"""Works out what a shell word may become. Wildcards stay, and what cannot be known is marked."""

import re
from collections.abc import Mapping, Sequence

from orchestrator.governance.argument_kinds.access.patterns import MAX_ALTERNATIVES, alternatives
from orchestrator.governance.argument_kinds.access.places import UNKNOWN
from orchestrator.governance.argument_kinds.shell.words import Word

_PIECE = re.compile(
    r"""\$\{(?P<braced>\w+)\} | \$(?P<name>[A-Za-z_]\w*|[\d?$!#@*-])
    | (?P<code>[$<>]\(.*\) | `.*` | \$[{\[].*[}\]] | \$'.*')
    | \\(?P<escaped>.) | (?P<plain>[^$<>`\\'"]+ | .)""",
    re.VERBOSE | re.DOTALL,
)
# Quoted braces are swapped for private characters, so that they are not expanded.
_HIDE, _SHOW = (
    str.maketrans("{},", "\ue000\ue001\ue002"),
    str.maketrans("\ue000\ue001\ue002", "{},"),
)
_MAX_MARKS = 200


def expand(word: Word, variables: Mapping[str, Sequence[str]]) -> list[str]:
    if word.text is not None:
        return [word.text]
    source = re.sub(r"^~(?=/|$)", "${HOME}", word.source)
    if not source or sum(map(source.count, "$<>`")) > _MAX_MARKS:
        return [UNKNOWN]
    source = re.sub(r"^~[^/]*", "${0}", source)
    texts, position, in_quotes = [""], 0, False
    while piece := _PIECE.match(source, position):
        position, kind, values = piece.end(), piece.lastgroup or "", [piece[piece.lastgroup or 0]]
        if piece[0] == '"':
            in_quotes, values = not in_quotes, [""]
        elif piece[0] == "'" and not in_quotes:
            end = f"{source}'".index("'", position)
            position, values = end + 1, [source[position:end].translate(_HIDE)]
        elif kind in ("braced", "name"):
            values = [value.translate(_HIDE) for value in variables.get(piece[kind], [UNKNOWN])]
        elif kind == "code":
            values = [UNKNOWN]
        elif in_quotes or kind == "escaped":
            values = [values[0].translate(_HIDE)]
        if len(texts) * len(values) > MAX_ALTERNATIVES:
            values = [UNKNOWN]
        texts = [text + value for text in texts for value in values]
    return [
        re.sub(r"^~(?=/|$)", lambda _: variables["HOME"][0], each.translate(_SHOW))
        for text in texts
        for each in alternatives(text)
    ]
