"""What a client says about the page that its user is looking at."""

from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model

MAX_PAGE_CHARACTERS = 1_000_000


class ContextEntry(Model):
    description: str
    value: str


class PageInput(Model):
    """It belongs to one run and stays out of the history, since the page changes."""

    context: list[ContextEntry] = []
    props: JsonObject = {}
    """AG-UI's `forwardedProps`."""

    @property
    def context_text(self) -> str:
        """The context, for agents that have no field for it."""
        lines = [f"{entry.description}: {entry.value}" for entry in self.context]
        return "\n".join(["Context from the user's application:", *lines]) if lines else ""
