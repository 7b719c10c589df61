"""Client methods that import agents, sessions and memory."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, TypeAlias, cast

from agentic_sdk.client.connection import Connection
from agentic_sdk.errors import ApiError
from agentic_sdk.files import Paths, read_manifests
from agentic_sdk.results import ImportedAgents, ImportedMemory, ImportedSessions, JsonObject

IfExists: TypeAlias = Literal["version", "skip", "fail"]

_BATCH_ITEMS = 1000
_BATCH_MESSAGES = 10_000
_BATCH_BYTES = 8 * 2**20


class Imports(Connection):
    async def import_agents(
        self,
        paths: Paths = (),
        *,
        texts: str | Iterable[str] | Mapping[str, str] = (),
        dry_run: bool = False,
        if_exists: IfExists = "version",
    ) -> ImportedAgents:
        """Imports manifests from files, folders and YAML `texts`, in one transaction.

        If `texts` is a mapping, errors refer to each text by its key.
        """
        if not isinstance(texts, Mapping):
            listed = [texts] if isinstance(texts, str) else texts
            texts = {f"text {number}": text for number, text in enumerate(listed, 1)}
        manifests = [*read_manifests(paths).items(), *texts.items()]
        agents = [{"manifest": text, "source": source} for source, text in manifests]
        body = {"agents": agents, "dryRun": dry_run, "ifExists": if_exists}
        return cast(ImportedAgents, await self.post("/api/agents/import", body))

    async def import_sessions(
        self,
        sessions: Iterable[JsonObject],
        *,
        dry_run: bool = False,
        if_exists: IfExists = "version",
    ) -> ImportedSessions:
        """Each session is `{id, agentId, userId?, ownerId?, messages}`, with AG-UI messages."""
        answers = await self._import(
            "/api/sessions/import", "sessions", sessions, dry_run, ifExists=if_exists
        )
        return {"sessions": [each for answer in answers for each in answer["sessions"]]}

    async def import_memory(
        self, entries: Iterable[JsonObject], *, dry_run: bool = False
    ) -> ImportedMemory:
        """Imports memory entries, skipping those that are already stored."""
        answers = await self._import("/api/memory/import", "entries", entries, dry_run)
        ids = [id for answer in answers for id in answer["ids"]]
        return {"ids": ids, "added": sum(answer["added"] for answer in answers)}

    async def _import(
        self, path: str, key: str, items: Iterable[JsonObject], dry_run: bool, **fields: str
    ) -> list[Any]:
        """Sends the items in batches. If there are several, a dry run validates them all first."""
        batches = list(_batches(items))

        async def send(dry: bool) -> list[Any]:
            answers, offset = [], 0
            for batch in batches:
                try:
                    answers.append(await self.post(path, {key: batch, "dryRun": dry, **fields}))
                except ApiError as error:
                    match error.place:
                        case (_, int(index), *within):
                            error.place = (key, offset + index, *within)
                    raise
                offset += len(batch)
            return answers

        if len(batches) > 1 and not dry_run:
            await send(dry=True)
        return await send(dry_run)


def _batches(items: Iterable[JsonObject]) -> Iterator[list[JsonObject]]:
    batch: list[JsonObject] = []
    size = messages = 0
    for item in items:
        its_size, said = len(json.dumps(item)), item.get("messages")
        its_messages = len(said) if isinstance(said, list) else 0
        is_full = size + its_size > _BATCH_BYTES or messages + its_messages > _BATCH_MESSAGES
        if batch and (is_full or len(batch) == _BATCH_ITEMS):
            yield batch
            batch, size, messages = [], 0, 0
        batch.append(item)
        size, messages = size + its_size, messages + its_messages
    if batch:
        yield batch
