"""The handler of a flow that has none."""

from agentic_sdk.cli.output import say
from agentic_sdk.flows.events import AgentResult, Event, TextDelta


class Printer:
    """Prints the text of `stream()` calls, with each message on its own line."""

    def __init__(self) -> None:
        self._last: TextDelta | None = None

    def __call__(self, event: Event) -> None:
        last = self._last
        if isinstance(event, TextDelta):
            if last and last.message_id != event.message_id:
                say()
            say(event.delta, end="")
            self._last = event
        elif isinstance(event, AgentResult) and last and last.run_id == event.run_id:
            say()
            self._last = None
