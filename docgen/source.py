"""Reads the product's source files."""

from pathlib import Path

ROOT = Path(__file__).parent.parent


class Undocumented(Exception):
    """The code has something that the reference cannot describe, or the reverse."""


def python_sources(*folders: str) -> list[str]:
    return [file.read_text() for folder in folders for file in (ROOT / folder).rglob("*.py")]
