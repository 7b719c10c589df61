"""The `orchestrator` program."""

import gc

from agentic_sdk.cli.main import launch


def main() -> None:
    # At the default threshold, collections take a third of the imports' time, and much of a turn's.
    gc.set_threshold(20_000)
    launch("orchestrator", "orchestrator_cli.commands.app")
