"""Finds and reads the images or the audio that an `image` or `transcription` agent works on."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy.orm import undefer

from orchestrator.domain import artifacts as artifact_parts
from orchestrator.domain.errors import NotFound
from orchestrator.domain.json import JsonObject
from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.turns.drivers.node_context import NodeContext
from orchestrator.infra.clients.models import formats
from orchestrator.infra.clients.models.media_spec import MediaFile
from orchestrator.infra.db.database import Database
from orchestrator.registry.manifests.values import InvalidValue

MAX_MIB = 50
MAX_REFERENCES = 16
_REFERENCE_TYPES = ("image/png", "image/jpeg", "image/webp")


@dataclass(frozen=True)
class MediaInputs:
    database: Database
    artifacts: Artifacts

    async def audio(self, context: NodeContext) -> MediaFile:
        parts = await self._parts(context, ("audio", "video"))
        if len(parts) != 1:
            raise _unusable(f"A transcription needs one audio file, and was given {len(parts)}.")
        (data,) = await self._read(context, parts)
        if not (media_type := formats.audio_type(data)):
            raise _unusable("The audio is not FLAC, MP3, MP4, Ogg, WAV or WebM. Convert it.")
        return MediaFile(data, media_type)

    async def reference_images(self, context: NodeContext) -> list[MediaFile]:
        parts = await self._parts(context, ("image",))
        if len(parts) > MAX_REFERENCES:
            raise _unusable(f"An image can be made from {MAX_REFERENCES} others at most.")
        files = [
            MediaFile(d, formats.image_type(d) or "") for d in await self._read(context, parts)
        ]
        if any(file.media_type not in _REFERENCE_TYPES for file in files):
            raise _unusable("An image to work from is not PNG, JPEG or WebP. Convert it.")
        return files

    async def _parts(self, context: NodeContext, kinds: Sequence[str]) -> list[JsonObject]:
        """Returns the files of the run's input, or else those that its flow was given."""
        run = context.run
        own = [*_files_in(run), *_named_in(context.state)]
        # A flow's files may be meant for its other steps. Those sent to the agent itself are not.
        if own and not run.parent_run_id:
            return own
        found = [part for part in own if part["type"] in (*kinds, "")]
        while not found and run.parent_run_id and run.earlier:
            async with self.database.reading() as tx:
                run = await tx.get_one(Run, run.parent_run_id, options=[undefer(Run.input)])
            found = [part for part in _files_in(run) if part["type"] in kinds]
        return found

    async def _read(self, context: NodeContext, parts: Sequence[JsonObject]) -> list[bytes]:
        contents, left = [], MAX_MIB * 2**20
        for part in parts:
            if id := artifact_parts.id_in(part):
                contents.append(await self._read_artifact(context, id, left))
            else:
                contents.append(_inline_data(part["source"]))
            left -= len(contents[-1])
        return contents

    async def _read_artifact(self, context: NodeContext, id: str, max_bytes: int) -> bytes:
        try:
            artifact = await self.artifacts.find(context.run.origin, id)
        except NotFound:
            raise _unusable("The input names an artifact that its user does not have.") from None
        if artifact.size_bytes > max_bytes:
            raise _unusable(f"The files come to over {MAX_MIB} MiB. Compress or split them.")
        return await self.artifacts.read(artifact)


def _files_in(run: Run) -> list[JsonObject]:
    parts = run.input if isinstance(run.input, list) else []
    return [part for part in parts if part["type"] != "text"]


def _named_in(state: JsonObject) -> list[JsonObject]:
    """Returns a part for each artifact that a JSON input names, as an image's result does."""
    return [
        {"type": family, "source": {"type": "url", "value": artifact_parts.address(id)}}
        for id, family in dict(artifact_parts.named_in_json(state)).items()
    ]


def _inline_data(source: JsonObject) -> bytes:
    if source["type"] != "data":
        raise _unusable("A file's URL is not fetched. Upload the file, or send its data.")
    try:
        return base64.b64decode(source["value"])
    except ValueError:
        raise _unusable("A file's data is not Base64.") from None


def _unusable(message: str) -> InvalidValue:
    return InvalidValue("invalid_input", message)
