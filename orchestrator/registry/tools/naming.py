"""Derives names for an MCP server's tools that every model accepts, and no other tool has."""

import itertools
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator

from orchestrator.domain.json import digest
from orchestrator.infra.resources.resource import plain_name
from orchestrator.registry.tools.tables import LONGEST_NAME

_DIGEST_LENGTH = 6


def is_usable(name: str) -> bool:
    return name.isascii() and len(name) <= LONGEST_NAME and any(map(str.isalnum, name))


def derive_names(
    server: str, remote_names: Iterable[str], taken: Collection[str]
) -> dict[str, str]:
    """Maps each of the server's names to a free one. The order of the list makes no difference."""
    used, names = set(taken), {}
    # Names that need no change go first, so that no other tool's derived name displaces them.
    ordered = sorted(set(remote_names), key=lambda name: (plain_name(name) != name, name))
    for name in ordered:
        if is_usable(name) and plain_name(name) not in used:
            names[name] = name
            used.add(plain_name(name))
    for name in ordered:
        if name not in names:
            names[name] = next(each for each in _candidates(server, name) if each not in used)
            used.add(names[name])
    return names


def _candidates(server: str, name: str) -> Iterator[str]:
    prefix = _in_ascii(server) or "tool"
    if is_usable(name):
        stem = f"{prefix}_{plain_name(name)}"
        if len(stem) <= LONGEST_NAME:
            yield stem
    else:
        stem = _in_ascii(name) or prefix
    for attempt in itertools.count():
        suffix = digest(f"{server}/{name}/{attempt}")[:_DIGEST_LENGTH]
        yield f"{stem[: LONGEST_NAME - _DIGEST_LENGTH - 1]}_{suffix}"


def _in_ascii(name: str) -> str:
    letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return re.sub(r"[^A-Za-z0-9_-]+", "_", "".join(letters)).strip("_-")
