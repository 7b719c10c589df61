"""Finding the `orchestrator serve` of this machine, by the file that it leaves for that."""

import json
import os
from pathlib import Path

import platformdirs

APPLICATION = "agentic-orchestrator"
DATA_DIR_VARIABLE = "ORCHESTRATOR_DATA_DIR"
ADDRESS_FILE = "serve.json"


def is_root() -> bool:
    return hasattr(os, "geteuid") and os.geteuid() == 0


def chosen_data_dir(given: Path | None = None) -> Path:
    """Root's is a system directory: PostgreSQL runs as another user, to whom its home is closed."""
    usual = Path("/var/lib", APPLICATION) if is_root() else platformdirs.user_data_path(APPLICATION)
    return Path(given or os.environ.get(DATA_DIR_VARIABLE) or usual).expanduser().absolute()


def local_server(data_dir: Path | None = None) -> tuple[str, str] | None:
    """The address and the administrator's token of the `serve` that is running there."""
    try:
        found = json.loads((chosen_data_dir(data_dir) / ADDRESS_FILE).read_bytes())
        os.kill(found["pid"], 0)  # a killed server leaves its file behind
    except OSError:
        return None
    return found["url"], found["token"]
