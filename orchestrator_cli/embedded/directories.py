"""Where downloaded programs live. Root uses system directories: its home is closed."""

import os
from pathlib import Path

import platformdirs

from agentic_sdk.cli.local import APPLICATION, is_root


def cache_dir() -> Path:
    if chosen := os.environ.get("ORCHESTRATOR_CACHE_DIR"):
        return Path(chosen).expanduser().resolve()
    if is_root():
        return platformdirs.site_cache_path(APPLICATION)
    return platformdirs.user_cache_path(APPLICATION)
