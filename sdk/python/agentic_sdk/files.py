"""Finds and reads the files to import."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from agentic_sdk.errors import PlatformError

StrPath: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = StrPath | Iterable[StrPath]

MAX_MANIFEST_BYTES = 2 * 2**20


def file_error(place: object, problem: str) -> PlatformError:
    return PlatformError(f"{place}: {problem}", code="invalid_file")


def read_text(path: Path, max_bytes: int) -> str:
    """Reads UTF-8 (with or without a byte order mark) or UTF-16."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise file_error(path, f"{error.strerror}. Check the path.") from None
    if len(content) > max_bytes:
        raise file_error(path, f"It is larger than {max_bytes // 2**20} MiB. Split it up.")
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise file_error(f"{path}:{line}", "This is not UTF-8. Save it as UTF-8 text.") from None


def is_manifest(path: Path) -> bool:
    """Returns whether this is a YAML file. Hidden files, such as editors' locks, do not count."""
    return path.suffix.lower() in (".yaml", ".yml") and not path.name.startswith(".")


def read_manifests(paths: Paths) -> dict[str, str]:
    """Returns the text of each given file and of each manifest in a given folder, by path."""
    found: dict[str, Path] = {}
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if "\n" in os.fspath(given):
            raise PlatformError(
                "That is text, not a path. Pass it in `texts`.", code="invalid_file"
            )
        path = Path(given).expanduser()
        files = sorted(_beneath(path)) if path.is_dir() else [path]
        if not files:
            raise file_error(path, "It holds no *.yaml or *.yml file. Check the path.")
        for file in files:
            found.setdefault(os.path.realpath(file), file)
    return {str(file): read_text(file, MAX_MANIFEST_BYTES) for file in found.values()}


def _beneath(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise file_error(error.filename, f"{error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from filter(is_manifest, (Path(parent, name) for name in names))
