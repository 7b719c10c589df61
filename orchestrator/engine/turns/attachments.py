"""Turns the artifacts that messages name into parts that an agent or a model can read."""

import base64
from dataclasses import dataclass, replace

from orchestrator.domain.artifacts import id_in, ids_in
from orchestrator.domain.errors import NotFound
from orchestrator.domain.json import JsonObject
from orchestrator.domain.messages import Message
from orchestrator.domain.principals import Origin
from orchestrator.domain.segments import AgentFault, Driver, EmitEvent, Segment, SegmentRequest
from orchestrator.engine.artifacts.errors import StorageUnavailable
from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Database

MAX_INLINE_BYTES = 20 * 2**20
"""For all the files of one request. The newest come first."""


@dataclass(frozen=True)
class Attachments:
    database: Database
    artifacts: Artifacts

    async def add_files(self, request: SegmentRequest, *, takes_links: bool) -> SegmentRequest:
        """An agent can fetch a large file from a link. A model's provider may not reach us."""
        naming = [
            n
            for n, message in enumerate(request.messages)
            if message.role in ("user", "tool") and ids_in(message.content)
        ]
        if not naming:
            return request
        async with self.database.reading() as tx:
            origin = (await tx.get_one(Run, request.run_id)).origin
        messages, reader = list(request.messages), _Reader(self.artifacts, origin, takes_links)
        asked = max((n for n, m in enumerate(messages) if m.role == "user"), default=None)
        try:
            for n in sorted(naming, key=lambda n: (n == asked, n), reverse=True):
                messages[n] = await reader.with_files(messages[n], is_input=n == asked)
        except StorageUnavailable as away:
            raise AgentFault("agent_unreachable", away.detail) from None
        return replace(request, messages=messages)


@dataclass(frozen=True)
class WithAttachments:
    """Wraps a driver, adding the files to each request."""

    attachments: Attachments
    driver: Driver
    takes_links: bool = True

    async def next_segment(self, request: SegmentRequest, show: EmitEvent) -> Segment:
        request = await self.attachments.add_files(request, takes_links=self.takes_links)
        return await self.driver.next_segment(request, show)


class _Unreadable(Exception):
    """Its message says why."""


@dataclass
class _Reader:
    artifacts: Artifacts
    origin: Origin
    takes_links: bool
    room: int = MAX_INLINE_BYTES

    async def with_files(self, message: Message, *, is_input: bool) -> Message:
        """A run needs the files of its input. Any other gives way to a note, or its session
        could never go on."""
        assert isinstance(message.content, list)
        parts = []
        for part in message.content:
            try:
                id = id_in(part)
                parts.append(
                    part if id is None else part | {"source": await self._source(id, message)}
                )
            except _Unreadable as cause:
                if is_input:
                    text = f"The input's artifact {id} cannot be sent: {cause}."
                    raise AgentFault("agent_rejected", text, is_final=True) from None
                parts.append({"type": "text", "text": f"[{part.get('type')} left out: {cause}]"})
        return message.model_copy(update={"content": parts})

    async def _source(self, id: str, message: Message) -> JsonObject:
        try:
            artifact = await self.artifacts.find(self.origin, id)
            if message.role != "user":
                if artifact.run_id is None:
                    # Guardrails have read an upload only if it came as input.
                    raise _Unreadable("only a user's message can name an upload")
                artifact = await self.artifacts.find_in_session(self.origin, id)
            if artifact.size_bytes <= self.room:
                self.room -= artifact.size_bytes
                data = base64.b64encode(await self.artifacts.read(artifact)).decode()
                return {"type": "data", "value": data, "mimeType": artifact.media_type}
        except NotFound:
            raise _Unreadable("it has expired or been deleted") from None
        if not self.takes_links:
            raise _Unreadable(f"a model gets {MAX_INLINE_BYTES // 2**20} MiB of files at most")
        link = self.artifacts.link(artifact)
        return {"type": "url", "value": link, "mimeType": artifact.media_type}
