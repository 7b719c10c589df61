"""Reads a list of web origins."""

import re

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d{1,5})?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def parse_origins(text: str) -> frozenset[str]:
    """Returns each origin as a browser spells it. Raises ValueError for anything else."""
    origins = set()
    for entry in text.replace(",", " ").split():
        origin = entry.lower().removesuffix("/")
        if not _ORIGIN.fullmatch(origin):
            raise ValueError(
                f"{entry!r} is not an origin such as https://app.example.com, with no path or `*`"
            )
        origins.add(origin.removesuffix(_DEFAULT_PORTS.get(origin.partition(":")[0], "")))
    return frozenset(origins)
