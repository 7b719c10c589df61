"""What `orchestrator serve` keeps in its data directory, and how other commands find it."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator_cli.embedded import default_data_dir

DATA_DIR_VARIABLE = "ORCHESTRATOR_DATA_DIR"
_ADDRESS_FILE = "serve.json"


def chosen_data_dir(given: Path | None = None) -> Path:
    return (
        Path(given or os.environ.get(DATA_DIR_VARIABLE) or default_data_dir())
        .expanduser()
        .absolute()
    )


def local_server(data_dir: Path | None = None) -> tuple[str, str] | None:
    """The address and the administrator's token of the `serve` that is running there."""
    try:
        found = json.loads((chosen_data_dir(data_dir) / _ADDRESS_FILE).read_bytes())
        os.kill(found["pid"], 0)  # a killed server leaves its file behind
    except OSError:
        return None
    return found["url"], found["token"]


@contextmanager
def announced(data_dir: Path, url: str, token: str) -> Iterator[None]:
    path = data_dir / _ADDRESS_FILE
    _write_privately(path, json.dumps({"url": url, "token": token, "pid": os.getpid()}))
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def kept_secret(path: Path, prefix: str = "") -> str:
    """Made on first use."""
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
