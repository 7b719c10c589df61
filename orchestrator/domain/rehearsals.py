"""The settings of a dry run."""

from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model


class Rehearsal(Model):
    """The settings of a run in an evaluation, where no tool writes and nobody is asked.

    Child runs inherit them.
    """

    tool_results: JsonObject = {}
    """Canned results by tool name. `{"error": text}` stands for a failure."""
    approves: bool = True
    live_reads: bool = False
    """If true, reads and delegations really run, unless they need approval or have a canned result.
    """
