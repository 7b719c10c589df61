"""The loop that a team would write for itself. It stands alone, so the sandbox loads it quickly."""

from datetime import timedelta
from typing import Any

from temporalio import workflow


@workflow.defn
class PlainTurn:
    def __init__(self) -> None:
        self._waiting = self._approved = False

    @workflow.run
    async def run(self, messages: list[dict[str, Any]]) -> str:
        while True:
            messages.append(said := await _activity("agent", messages))
            if not said["tool"]:
                return str(said["content"])
            if said["tool"] == "guarded":
                self._waiting = True
                await workflow.wait_condition(lambda: self._approved)
            messages.append(await _activity("tool", said))

    @workflow.signal
    def approve(self) -> None:
        self._approved = True

    @workflow.query
    def is_waiting(self) -> bool:
        return self._waiting


async def _activity(name: str, argument: object) -> Any:
    return await workflow.execute_activity(
        name, argument, start_to_close_timeout=timedelta(minutes=1)
    )
