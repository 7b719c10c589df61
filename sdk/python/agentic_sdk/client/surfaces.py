"""Client methods for surfaces, which are the approvals and questions that wait for a person."""

from typing import cast

from agentic_sdk.client.connection import Connection, path_segment, without_none
from agentic_sdk.results import JsonObject, Surface

SUBMIT = "urn:a2ui:submit"


class Surfaces(Connection):
    async def list_surfaces(
        self, *, status: str | None = None, run_id: str | None = None, limit: int | None = None
    ) -> list[Surface]:
        return await self._list("/api/surfaces", {"status": status, "runId": run_id}, limit)

    async def get_surface(self, surface_id: str) -> Surface:
        return cast(Surface, await self.get(f"/api/surfaces/{path_segment(surface_id)}"))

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
