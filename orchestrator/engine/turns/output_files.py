"""Moves the files in an agent's messages to artifacts, so that transcripts stay small."""

import base64
import hashlib
from dataclasses import dataclass, replace

from orchestrator.domain import artifacts
from orchestrator.domain.artifacts import Purpose
from orchestrator.domain.errors import Invalid, TooLarge
from orchestrator.domain.json import JsonObject
from orchestrator.domain.messages import Message
from orchestrator.domain.runs import Protocol
from orchestrator.domain.segments import Segment
from orchestrator.engine.artifacts import queries
from orchestrator.engine.artifacts.errors import StorageUnavailable
from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.artifacts.tables import Artifact
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Database


def has_files(run: Run, segment: Segment) -> bool:
    """Only an A2A agent's are inline. The drivers of models store theirs."""
    return run.protocol is Protocol.A2A and any(
        isinstance(message.content, list) for message in segment.messages
    )


@dataclass(frozen=True)
class OutputFiles:
    database: Database
    artifacts: Artifacts

    async def store(self, run: Run, segment: Segment) -> Segment:
        """The user can read an artifact at once, so the segment must have passed its guardrails."""
        return replace(segment, messages=[await self._stored(run, m) for m in segment.messages])

    async def _stored(self, run: Run, message: Message) -> Message:
        if not isinstance(message.content, list):
            return message
        parts = [await self._part(run, part) for part in message.content]
        if run.parent_call_id:  # The delegating agent reads only the text.
            parts += [_mention(part) for part in parts if artifacts.id_in(part)]
        return message.model_copy(update={"content": parts})

    async def _part(self, run: Run, part: JsonObject) -> JsonObject:
        if (source := part.get("source")) is None:
            return part
        data = base64.b64decode(source["value"])
        name = artifacts.safe_filename(part.get("metadata", {}).get("filename"))
        # A task shows its earlier files again after a pause, and so does a repeated attempt.
        same = queries.available().where(Artifact.root_run_id == run.root_run_id)
        same = same.filter_by(run_id=run.id, purpose=Purpose.OUTPUT, filename=name)
        async with self.database.reading() as tx:
            digest = hashlib.sha256(data).hexdigest()
            if earlier := await tx.scalar(same.filter_by(sha256=digest).limit(1)):
                return earlier.part
        try:
            saved = await self.artifacts.save(run.origin, data, source["mimeType"], name)
        except (Invalid, TooLarge, StorageUnavailable):
            return part  # The agent cannot be asked again, so the transcript keeps the file.
        return saved.part


def _mention(part: JsonObject) -> JsonObject:
    name = part["metadata"].get("filename", "a file")
    return {"type": "text", "text": f"[{name}: {part['source']['value']}]"}
