"""Real PostgreSQL and Temporal, installed on first use and run under a data directory."""

from orchestrator_cli.embedded.errors import EmbeddedError
from orchestrator_cli.embedded.postgres import Postgres
from orchestrator_cli.embedded.programs import Program, locate
from orchestrator_cli.embedded.servers import Servers, embedded_servers
from orchestrator_cli.embedded.temporal import Temporal

__all__ = [
    "EmbeddedError",
    "Postgres",
    "Program",
    "Servers",
    "Temporal",
    "embedded_servers",
    "locate",
]
