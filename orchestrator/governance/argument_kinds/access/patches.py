"""Finds the files that a patch in Codex's format changes."""

import re
from collections.abc import Iterator

from orchestrator.governance.argument_kinds.access.places import Use

_HEADER = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to):(.*)")


def files_of(patch: str) -> Iterator[tuple[str, Use]]:
    for line in patch.split("\n"):
        # Codex ignores spaces around a header, so an indented one counts too.
        if header := _HEADER.match(line.strip()):
            yield header[2].strip(), Use.DELETE if header[1] == "Delete File" else Use.WRITE
