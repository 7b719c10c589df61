"""Fetches and words what led to a call, for its card."""

import asyncio
from contextlib import suppress

from agentic_sdk import ApiError, PlatformClient
from agentic_sdk.results import Briefing, EarlierCall, Preview

_POLL_SECONDS = 0.2
_NO_RESULT = {
    "not_fetched": "It has not been fetched.",
    "running": "It has not answered yet.",
    "slow": "It is slow. You can decide without it.",
    "failed": "It failed. You can decide without it.",
}


async def fetch(client: PlatformClient, surface_id: str) -> Briefing:
    """Waits for the previews until they have ended, or the server calls them slow."""
    briefing = await client.get_briefing(surface_id)
    if not (briefing["previews"] and briefing["canAnswer"]):
        return briefing
    with suppress(ApiError):  # The card then says that there is no preview.
        await client.fetch_previews(surface_id)
    while True:
        briefing = await client.get_briefing(surface_id)
        if all(preview["status"] != "running" for preview in briefing["previews"]):
            return briefing
        await asyncio.sleep(_POLL_SECONDS)


def rows(briefing: Briefing) -> list[tuple[str, str]]:
    previews = [("Preview", _preview(each)) for each in briefing["previews"]]
    if (story := briefing["story"]) is None:
        return [("Conversation", "The approval policy hides it from its approvers."), *previews]
    omitted = story["earlierCallsOmitted"]
    told = [
        ("The user asked", briefing["surface"].get("request")),
        ("The agent claims", story["agentSaid"]),
        ("Earlier calls", f"{omitted} more came before these." if omitted else None),
        *(("Earlier call", _call(each)) for each in story["earlierCalls"]),
    ]
    return [*((label, words) for label, words in told if words), *previews]


def _call(call: EarlierCall) -> str:
    arguments = call["arguments"] or "A guardrail withholds its arguments."
    return f"{call['tool']} ({call['error'] or call['status']}) {arguments}"


def _preview(preview: Preview) -> str:
    words = filter(None, [_NO_RESULT.get(preview["status"]), preview.get("text")])
    return f"From {preview['tool']}: {' '.join(words)}"
