"""The `orchestrator backup` and `orchestrator restore` commands."""

from pathlib import Path
from typing import Annotated

import typer

from agentic_sdk.cli.local import chosen_data_dir

DataDir = Annotated[Path | None, typer.Option(help="Where the embedded PostgreSQL keeps data.")]


def backup(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="Where to write it.")],
    data_dir: DataDir = None,
) -> None:
    """Save the database, whether or not the orchestrator is running."""
    from orchestrator_cli import backups, startup
    from orchestrator_cli.settings import from_environment

    with startup.server_command():
        backups.save(from_environment(), chosen_data_dir(data_dir), file)
    print(f"Saved {file}. Restoring it takes the secret key, which it does not hold.")


def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The backup.")],
    data_dir: DataDir = None,
) -> None:
    """Load a backup into an empty database or a new data directory."""
    from orchestrator_cli import backups, startup
    from orchestrator_cli.settings import from_environment

    with startup.server_command():
        backups.load(from_environment(), chosen_data_dir(data_dir), file)
    print("Restored. At the next start, runs that had not ended in the backup fail as `restored`.")
