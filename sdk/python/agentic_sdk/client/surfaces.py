"""Client methods for surfaces, which are the approvals and questions that wait for a person."""

import re
from collections.abc import Sequence
from typing import TypedDict, Unpack, cast

from agentic_sdk.client.connection import Connection, Params, path_segment, without_none
from agentic_sdk.results import Briefing, BulkResult, HistoryEntry, JsonObject, Surface

SUBMIT = "urn:a2ui:submit"


class SurfaceFilters(TypedDict, total=False):
    q: str | None
    """Words that must all occur in the tool's name, arguments, question or requester's id."""
    kind: str | None
    agent_id: str | None
    tool: str | None
    requested_by: str | None
    older_than_seconds: float | None
    newer_than_seconds: float | None


def _params(filters: SurfaceFilters) -> Params:
    if unknown := sorted(filters.keys() - SurfaceFilters.__annotations__.keys()):
        raise TypeError(f"There is no filter {unknown[0]!r}.")
    return {
        re.sub("_(.)", lambda found: found[1].upper(), name): value
        for name, value in cast(Params, filters).items()
    }


class Surfaces(Connection):
    async def list_surfaces(
        self,
        *,
        status: str | None = None,
        run_id: str | None = None,
        limit: int | None = None,
        mine: bool = False,
        **filters: Unpack[SurfaceFilters],
    ) -> list[Surface]:
        """Lists the surfaces that you may see. With `mine`, those that wait for your answer."""
        params = {"status": status, "runId": run_id, "mine": mine or None, **_params(filters)}
        return await self._list("/api/surfaces", params, limit)

    async def list_my_answers(
        self, *, limit: int | None = None, **filters: Unpack[SurfaceFilters]
    ) -> list[HistoryEntry]:
        """Lists what you have answered, the latest first."""
        return await self._list("/api/inbox/history", _params(filters), limit)

    async def answer_many(
        self, surface_ids: Sequence[str], context: JsonObject
    ) -> list[BulkResult]:
        """Gives one answer, such as `{"confirmed": True}`, to up to 500 surfaces.

        A refusal of one raises nothing and does not stop the others, so check each `status`.
        """
        action = {"kind": "event", "name": SUBMIT, "context": context}
        body = {"ids": list(surface_ids), "action": action}
        return cast(list[BulkResult], (await self.post("/api/surfaces/resolve", body))["items"])

    async def get_surface(self, surface_id: str) -> Surface:
        return cast(Surface, await self.get(f"/api/surfaces/{path_segment(surface_id)}"))

    async def get_briefing(self, surface_id: str) -> Briefing:
        """Returns the surface with what led to it, and its previews."""
        return cast(Briefing, await self.get(f"/api/surfaces/{path_segment(surface_id)}/briefing"))

    async def fetch_previews(self, surface_id: str) -> None:
        """Starts the previews that your approval policies name. The briefing has their results."""
        await self.post(f"/api/surfaces/{path_segment(surface_id)}/preview")

    async def approve(
        self, surface_id: str, *, reason: str | None = None, edited_args: JsonObject | None = None
    ) -> Surface:
        """Votes to approve. The surface stays pending until it reaches its quorum.

        `edited_args` replaces all of the call's arguments.
        """
        context = {"confirmed": True, "reason": reason, "editedArgs": edited_args}
        return await self.answer(surface_id, without_none(context))

    async def reject(self, surface_id: str, *, reason: str | None = None) -> Surface:
        return await self.answer(surface_id, without_none({"confirmed": False, "reason": reason}))

    async def answer(
        self,
        surface_id: str,
        context: JsonObject,
        *,
        action: str = SUBMIT,
        data_model: JsonObject | None = None,
    ) -> Surface:
        """Submits an A2UI action's context, such as `{"selected": ["retry"]}`."""
        event = {"kind": "event", "name": action, "context": context}
        body = without_none({"action": event, "dataModel": data_model})
        return cast(
            Surface, await self.post(f"/api/surfaces/{path_segment(surface_id)}/resolve", body)
        )
