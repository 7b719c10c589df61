"""Finds the settings that a running `orchestrator serve` chose for itself."""

import json
from pathlib import Path

from pydantic import SecretStr

from agentic_sdk.cli.local import ADDRESS_FILE, local_server
from orchestrator_cli.embedded import Postgres
from orchestrator_cli.settings import Settings


def fill_in(settings: Settings, data_dir: Path) -> None:
    """Settings that name both servers describe another deployment, and stay as they are."""
    if (settings.database_url and settings.temporal_address) or not local_server(data_dir):
        return
    found = json.loads((data_dir / ADDRESS_FILE).read_bytes())
    postgres, key_file = Postgres(data_dir), data_dir / "secret-key"
    if settings.database_url is None and postgres.has_data:
        settings.database_url = SecretStr(postgres.url_while_another_runs_it())
    if settings.secret_key is None and key_file.exists():
        settings.secret_key = SecretStr(key_file.read_text().strip())
    settings.temporal_address = settings.temporal_address or found.get("temporal")
    settings.public_url = settings.public_url or found["url"]
