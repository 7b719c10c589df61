"""Asks people to review content that a guardrail has held back."""

from collections.abc import Mapping, Sequence

from orchestrator.domain.approvals import Requirement
from orchestrator.domain.guardrails import Hit, approval_reasons
from orchestrator.domain.json import Json, as_text
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces.surfaces import Surfaces
from orchestrator.engine.surfaces.tables import CallCard, Choice, Kind, Surface, SurfaceStatus
from orchestrator.infra.db.database import Tx


def block_unreviewable(hits: Sequence[Hit], policies: Mapping[str, Requirement]) -> list[Hit]:
    """Turns a hit that asks for review into a block if its approval policy does not exist."""
    return [
        hit.model_copy(
            update={
                "action": "block",
                "failure": f"its approval policy {hit.approval_policy!r} does not exist",
            }
        )
        if hit.action == "ask" and hit.approval_policy not in policies
        else hit
        for hit in hits
    ]


async def open_if_asked(
    tx: Tx,
    surfaces: Surfaces,
    run: Run,
    hits: Sequence[Hit],
    policies: Mapping[str, Requirement],
    content: Sequence[Json],
    *,
    tool: str = "",
    call_id: str | None = None,
) -> Surface | None:
    """Opens a review if a hit asks for one.

    The card omits the content, because the run's own user can see the card too.
    """
    if not (reasons := approval_reasons(hits)):
        return None
    names = sorted({reason.approval_policy for reason in reasons if reason.approval_policy})
    card = CallCard(name=tool, arguments={}, argument_digest="", reasons=reasons)
    surface = await surfaces.open(
        tx, run, Kind.REVIEW, [policies[name] for name in names], call_id=call_id, card=card
    )
    surface.held = "\n\n".join(as_text(c) for c in content if c)
    return surface


def refusal(surface: Surface) -> str | None:
    """Returns why a settled review refused the content, or None if it was approved."""
    if surface.choice is Choice.APPROVED:
        return None
    assert surface.card
    ending = {
        SurfaceStatus.EXPIRED: "Nobody reviewed it in time.",
        SurfaceStatus.CANCELLED: "The run was cancelled before its review.",
    }.get(surface.status, "A reviewer rejected it.")
    return " ".join([*(reason.message for reason in surface.card.reasons), ending])
