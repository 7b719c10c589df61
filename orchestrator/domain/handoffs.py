"""Types for handoffs. A handoff is a delegation whose child run answers in its parent's place."""

from orchestrator.domain.model import Model

HANDOFF = "handoff"
"""The argument of `invoke_agent` that makes it a handoff, and the metadata key of that call."""


class Takeover(Model):
    """How a child run came to hold its parent's conversation."""

    handed_by: list[str]
    """The agents that passed the conversation on, from the first. It can go back to any."""
    turn_messages: int
    """How many messages of the earlier history belong to this turn. No window cuts them."""
