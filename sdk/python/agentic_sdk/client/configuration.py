from collections.abc import Mapping, Sequence
from typing import cast

from agentic_sdk.client.connection import Connection
from agentic_sdk.results import Applied, Caller, JsonObject


class Configuration(Connection):
    async def me(self) -> Caller:
        return cast(Caller, await self.get("/api/me"))

    async def apply(
        self,
        resources: Mapping[str, Sequence[JsonObject]],
        *,
        dry_run: bool = False,
        prune: bool = False,
    ) -> Applied:
        """Makes the configuration match, wholly or not at all.

        `prune` deletes what is not listed, of the kinds of resource that are.
        """
        body = {"resources": dict(resources), "dryRun": dry_run, "prune": prune}
        return cast(Applied, await self.post("/api/apply", body))
