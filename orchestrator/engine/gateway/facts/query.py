"""What a source of facts is asked."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime

from orchestrator.domain.facts import TOTALS, Facts, members_of
from orchestrator.domain.json import JsonObject
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.runs.tables import Run
from orchestrator.governance.policy.cedar import Caller
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.infra.db.database import Tx
from orchestrator.registry.tools.tables import Tool


@dataclass(frozen=True)
class FactQuery:
    snapshot: PolicySnapshot
    tool: Tool
    arguments: JsonObject
    """They fit the tool's schema."""
    caller: Caller
    names: frozenset[str]
    """The facts of this source that a statement reads."""
    at: datetime
    run: Run | None = None
    call: Call | None = None
    """A simulated call has neither a run nor a row, and is the first of a new session."""
    is_past: bool = False
    """The call was decided at `at`, and the answer must be the one that held then."""

    @property
    def totals(self) -> list[str]:
        return members_of(TOTALS, self.names)


Source = Callable[[Tx, FactQuery], Awaitable[Facts]]
"""Returns each fact in `names`, or its cause in `unknown`. It changes nothing."""
