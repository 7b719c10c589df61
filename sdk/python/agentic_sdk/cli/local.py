"""Finds the orchestrator from the environment, or the file that `orchestrator serve` writes."""

import json
import os
from pathlib import Path

import platformdirs

from agentic_sdk.errors import PlatformError

APPLICATION = "agentic-orchestrator"
DATA_DIR_VARIABLE = "ORCHESTRATOR_DATA_DIR"
ADDRESS_FILE = "serve.json"


def is_root() -> bool:
    return hasattr(os, "geteuid") and os.geteuid() == 0


def chosen_data_dir(given: Path | None = None) -> Path:
    """Returns the data directory.

    Root gets a system directory, because PostgreSQL runs as another user who cannot enter root's
    home.
    """
    usual = Path("/var/lib", APPLICATION) if is_root() else platformdirs.user_data_path(APPLICATION)
    return Path(given or os.environ.get(DATA_DIR_VARIABLE) or usual).expanduser().absolute()


def local_server(data_dir: Path | None = None) -> tuple[str, str] | None:
    """Returns the URL and administrator's token of the `serve` that uses this data directory."""
    try:
        found = json.loads((chosen_data_dir(data_dir) / ADDRESS_FILE).read_bytes())
        os.kill(found["pid"], 0)  # A killed server leaves its file behind.
    except OSError:
        return None
    return found["url"], found["token"]


def configured_url() -> str:
    return os.environ.get("AGENTIC_PLATFORM_URL", "").strip().rstrip("/")


def find_platform(data_dir: Path | None = None) -> tuple[str, str] | None:
    """Returns the URL and token of the configured orchestrator, or else of the local `serve`."""
    url, token = configured_url(), os.environ.get("AGENTIC_TOKEN", "").strip()
    if url and token:
        return url, token
    local = local_server(data_dir)
    if local and url in ("", local[0]):
        if not token and "AGENTIC_TOKEN" in os.environ:
            raise PlatformError(
                "AGENTIC_TOKEN is empty. Set it, or unset it to act as the local administrator.",
                code="no_token",
            )
        return local[0], token or local[1]
    if url:
        raise PlatformError(
            "AGENTIC_PLATFORM_URL is set, so set AGENTIC_TOKEN too.", code="no_token"
        )
    return None


def require_platform() -> tuple[str, str]:
    if found := find_platform():
        return found
    raise PlatformError(
        "No orchestrator is running here. Start one with `orchestrator serve` (if it has a "
        "--data-dir, name that in ORCHESTRATOR_DATA_DIR), or set AGENTIC_PLATFORM_URL and "
        "AGENTIC_TOKEN.",
        code="no_server",
    )
