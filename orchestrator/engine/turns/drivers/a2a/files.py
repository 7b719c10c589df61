"""Collects the files that an A2A task sends, as AG-UI content parts."""

import base64
from dataclasses import dataclass, field

from orchestrator.domain.json import JsonObject
from orchestrator.domain.messages import MAX_PARTS, MediaPart
from orchestrator.engine.turns.drivers.a2a import errors, wire
from orchestrator.engine.turns.drivers.limits import MIB, limit_exceeded

MAX_BYTES = 48 * MIB
"""For all the files of one segment. In Base64, that is as much as one event may have."""


@dataclass
class _File:
    media_type: str
    name: str | None
    data: bytearray = field(default_factory=bytearray)

    @property
    def part(self) -> JsonObject:
        encoded = base64.b64encode(self.data).decode()
        given = {"mimeType": self.media_type, "filename": self.name, "data": encoded}
        return MediaPart.model_validate({"type": "binary", **given}).dump()


class TaskFiles:
    def __init__(self) -> None:
        self._files: dict[str, list[_File]] = {}

    def add(self, source: str, parts: list[wire.Part], *, append: bool = False) -> None:
        """`source` names an artifact or a message. An artifact may hold a file in chunks."""
        if not append:
            self._files.pop(source, None)
        files = self._files.get(source, [])
        for part in parts:
            if not (encoded := part.encoded_file):
                continue
            name = part.file_name
            continues = name and files and files[-1].name == name
            if not (continues and source.startswith("artifact ")):
                files.append(_File(part.file_type, name))
            files[-1].data += _decoded(encoded)
            self._files[source] = files
            self._require_within_limits()

    @property
    def parts(self) -> list[JsonObject]:
        return [file.part for file in self._all()]

    def _all(self) -> list[_File]:
        return [file for files in self._files.values() for file in files]

    def _require_within_limits(self) -> None:
        if len(files := self._all()) > MAX_PARTS:
            raise limit_exceeded(MAX_PARTS, "files")
        if sum(len(file.data) for file in files) > MAX_BYTES:
            raise limit_exceeded(MAX_BYTES, "bytes of files")


def _decoded(encoded: str) -> bytes:
    """Protobuf's JSON allows both alphabets, with or without padding."""
    bare = "".join(encoded.split()).rstrip("=")
    try:
        data = base64.b64decode(bare + "=" * (-len(bare) % 4), b"-_", validate=True)
    except ValueError:
        data = b""
    if not data:
        raise errors.malformed("a file's content is not Base64")
    return data
