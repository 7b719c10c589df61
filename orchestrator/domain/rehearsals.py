"""The mode of a run in an evaluation: nothing is written, and nobody is asked."""

from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model


class Rehearsal(Model):
    """Every run beneath inherits it."""

    tool_results: JsonObject = {}
    """By the tool's name. `{"error": text}` is a failure."""
    approves: bool = True
    live_reads: bool = False
    """Calls that only read, and delegations, run if they need no approval and have no result."""
