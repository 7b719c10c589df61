"""Where data and downloaded programs live. Root uses system directories: its home is closed."""

import os
from pathlib import Path

import platformdirs

APPLICATION = "agentic-orchestrator"


def is_root() -> bool:
    return hasattr(os, "geteuid") and os.geteuid() == 0


def default_data_dir() -> Path:
    if is_root():
        return Path("/var/lib", APPLICATION)
    return platformdirs.user_data_path(APPLICATION)


def cache_dir() -> Path:
    if chosen := os.environ.get("ORCHESTRATOR_CACHE_DIR"):
        return Path(chosen).expanduser().resolve()
    if is_root():
        return platformdirs.site_cache_path(APPLICATION)
    return platformdirs.user_cache_path(APPLICATION)
