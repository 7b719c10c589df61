"""How a message names an artifact, and what an artifact may be called."""

import mimetypes
import re
import unicodedata
from collections.abc import Iterator
from enum import StrEnum

from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import Json, JsonObject

SCHEME = "artifact:"
MAX_FILENAME = 255
UNKNOWN_TYPE = "application/octet-stream"

_ID = re.compile(r"[0-9a-f-]{36}")
_MEDIA_TYPE = re.compile(r"[a-z0-9][\w!#$&^.+-]{0,126}/[a-z0-9][\w!#$&^.+-]{0,126}", re.ASCII)
# `curl --data-binary` labels every file as a form.
_NO_LABEL = ("", UNKNOWN_TYPE, "application/x-www-form-urlencoded")
_BY_EXTENSION = mimetypes.MimeTypes()  # Python's own list, so that every server agrees.
for _extension, _type in {
    ".flac": "audio/flac",
    ".log": "text/plain",
    ".m4a": "audio/mp4",
    ".md": "text/markdown",
    ".ogg": "audio/ogg",
    ".wav": "audio/wav",
    ".webp": "image/webp",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
}.items():
    _BY_EXTENSION.types_map[True][_extension] = _type


class Purpose(StrEnum):
    INPUT = "input"
    OUTPUT = "output"
    TOOL_RESULT = "tool_result"


def address(artifact_id: str) -> str:
    return SCHEME + artifact_id


def is_id(text: str) -> bool:
    return bool(_ID.fullmatch(text))


def id_in(part: Json) -> str | None:
    match part:
        case {"source": {"type": "url", "value": str(url)}} if url[: len(SCHEME)].lower() == SCHEME:
            return url[len(SCHEME) :]
    return None


def ids_in(content: Json) -> list[str]:
    parts = content if isinstance(content, list) else []
    return [id for part in parts if (id := id_in(part)) is not None]


def named_in_json(value: Json) -> Iterator[tuple[str, str]]:
    """Yields each id with its kind of file, which is empty if the input does not say."""
    if isinstance(value, dict) and isinstance(id := value.get("artifactId"), str):
        yield id, str(value.get("mediaType") or "").partition("/")[0]
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from named_in_json(each)


def without_details(content: Json) -> Json:
    """Reduces each artifact's part to its id, so that sent and stored input compare equal."""
    return [id_in(part) or part for part in content] if isinstance(content, list) else content


def part_for(id: str, media_type: str, filename: str | None, size_bytes: int) -> JsonObject:
    """An address keeps the part valid in every version of AG-UI, and in A2A."""
    family = media_type.partition("/")[0]
    return {
        "type": family if family in ("image", "audio", "video") else "document",
        "source": {"type": "url", "value": address(id), "mimeType": media_type},
        "metadata": ({"filename": filename} if filename else {}) | {"sizeBytes": size_bytes},
    }


def safe_filename(given: str | None) -> str | None:
    """Drops folders, and the characters that hide an extension or that a file system refuses."""
    name = re.split(r"[/\\]", given or "")[-1]
    shown = "".join(c for c in name if unicodedata.category(c) not in ("Cc", "Cf", "Cs"))
    return re.sub(r'[<>:"|?*]', "_", shown)[-MAX_FILENAME:].strip(" .") or None


def media_type_of(label: str, filename: str | None) -> str:
    """Returns the label without its parameters. If it says nothing, the file's name decides."""
    media_type = label.partition(";")[0].strip().lower()
    if media_type in _NO_LABEL:
        extension = "." + (filename or "").rpartition(".")[2].lower()
        return _BY_EXTENSION.types_map[True].get(extension, UNKNOWN_TYPE)
    if not _MEDIA_TYPE.fullmatch(media_type):
        raise Invalid(f"{label[:100]!r} is not a media type. Give one such as `image/png`.")
    return media_type
