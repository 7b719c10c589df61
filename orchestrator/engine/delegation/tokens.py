"""Delegation tokens, with which an A2A agent calls tools through `/mcp`.

A token only identifies its run. Each call reads its permissions from that run and the current
grants, so the token needs no expiry and stops working when the run ends.
"""

from collections.abc import Sequence

from orchestrator.domain.errors import Unauthenticated
from orchestrator.domain.json import ascii_only
from orchestrator.domain.segments import OfferedTool
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Tx
from orchestrator.infra.keyring import Keyring

TOKEN_HEADER = "X-Delegation-Token"
GRANTS_HEADER = "X-Effective-Tool-Grants"
CHAIN_HEADER = "X-Delegation-Chain"

# Servers refuse long headers, and `/mcp` lists all the tools anyway.
_GRANTS_HEADER_BYTES = 6000


class DelegationTokens:
    def __init__(self, keyring: Keyring):
        self._keyring = keyring

    def headers(self, run: Run, tools: Sequence[OfferedTool]) -> dict[str, str]:
        """Only the token carries authority. The other two headers are informational."""
        names = [tool.name for tool in tools]
        while len(grants := ascii_only(names)) > _GRANTS_HEADER_BYTES:
            del names[len(names) * 3 // 4 :]
        return {
            TOKEN_HEADER: self._token(run.id),
            GRANTS_HEADER: grants,
            CHAIN_HEADER: ascii_only(run.chain),
        }

    async def run_of(self, tx: Tx, token: str) -> Run:
        """Returns the token's run. To act on it, lock it and call `require_live` again."""
        run_id, _, mac = token.removeprefix("aod_").partition(".")
        is_ours = self._keyring.is_mac(mac, run_id, purpose="delegation")
        if not (is_ours and token.startswith("aod_")):
            raise Unauthenticated("That delegation token is not valid. Pass it on as you got it.")
        return require_live(await tx.get(Run, run_id))

    def _token(self, run_id: str) -> str:
        return f"aod_{run_id}.{self._keyring.mac(run_id, purpose='delegation')}"


def require_live(run: Run | None) -> Run:
    """Ancestors need no check: none ends before its children, and a cancel marks them all."""
    if run is None or run.finished_at or run.verdict or run.cancelled_by:
        raise Unauthenticated("That delegation has ended.", code="delegation_ended")
    return run
