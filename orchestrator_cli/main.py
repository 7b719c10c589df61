"""The `orchestrator` program."""

from agentic_sdk.cli.main import launch


def main() -> None:
    launch("orchestrator", "orchestrator_cli.commands.app")
