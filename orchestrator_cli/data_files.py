"""Writes the address file and the secrets that `orchestrator serve` keeps in its data directory."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agentic_sdk.cli.local import ADDRESS_FILE


@contextmanager
def address_file(data_dir: Path, url: str, token: str, temporal: str | None) -> Iterator[None]:
    """Writes the address file that local client commands read, and removes it afterwards."""
    path = data_dir / ADDRESS_FILE
    content = {"url": url, "token": token, "pid": os.getpid(), "temporal": temporal}
    _write_privately(path, json.dumps(content))
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def load_or_create_secret(path: Path, prefix: str = "") -> str:
    """Returns the secret stored at `path`, and generates it on first use."""
    if not path.exists():
        _write_privately(path, prefix + secrets.token_urlsafe(32))
    return path.read_text().strip()


def _write_privately(path: Path, text: str) -> None:
    partial = path.with_suffix(".partial")
    with open(partial, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
