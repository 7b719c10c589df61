"""The interfaces of executors, and the handling of refusals that they share."""

from collections.abc import Mapping
from typing import Protocol

from orchestrator.domain.calls import (
    ElicitationHandler,
    InputRequired,
    ResultLost,
    ToolResult,
)
from orchestrator.domain.temporal import Wait
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.gateway.admit import Admitted
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Tx
from orchestrator.registry.credentials.secrets import Secrets


class Executor(Protocol):
    async def execute(
        self,
        admitted: Admitted,
        secrets: Secrets,
        trace: Mapping[str, str],
        ask: ElicitationHandler,
    ) -> ToolResult | InputRequired:
        """Sends the call at most once.

        Raises NotSent, NoCredential, ResultLost or ResultTooLarge. The gateway redacts from the
        result every value that `secrets` has returned or been given.
        """


class Delegator(Protocol):
    """Runs a call as a child run. Both methods use the gateway's transaction."""

    async def begin(self, tx: Tx, admitted: Admitted) -> Wait | None: ...

    async def collect(self, tx: Tx, run: Run, call: Call) -> Wait | None: ...


def refused(call: Call, cause: str, told: str) -> ToolResult:
    raise_if_earlier_attempt_unknown(call, cause)
    return ToolResult(content=[{"type": "text", "text": told}], is_error=True)


def raise_if_earlier_attempt_unknown(call: Call, cause: str) -> None:
    """A refused retry does not show whether the earlier, lost attempt took effect."""
    if call.maybe_ran and not call.resend_allowed:
        raise ResultLost(cause)
