"""Reads the files that a command sends with a message, as AG-UI content parts."""

import base64
import codecs
from collections.abc import Sequence
from pathlib import Path

from agentic_sdk.cli.output import CommandError
from agentic_sdk.client.runs import Input
from agentic_sdk.results import JsonObject

MAX_FILES = 99
MAX_BYTES = 11 * 2**20
"""Base64 adds a third, and a request may have 16 MiB."""

# The system's own table differs between machines, and takes a TypeScript file for a video.
_OFFICE = "application/vnd.openxmlformats-officedocument"
_BINARY_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".heic": "image/heic",
    ".mp3": "audio/mpeg",
    ".wav": "audio/wav",
    ".ogg": "audio/ogg",
    ".flac": "audio/flac",
    ".mp4": "video/mp4",
    ".mov": "video/quicktime",
    ".webm": "video/webm",
    ".pdf": "application/pdf",
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
}
_TEXT_TYPES = {
    ".csv": "text/csv",
    ".html": "text/html",
    ".json": "application/json",
    ".md": "text/markdown",
}


def with_files(text: str, paths: Sequence[Path]) -> Input:
    if not paths:
        return text
    if len(paths) > MAX_FILES:
        raise CommandError(f"A message may have {MAX_FILES} files. Send fewer.", "too_large")
    parts: list[JsonObject] = [{"type": "text", "text": text}] if text else []
    room = MAX_BYTES
    for path in paths:
        data, media_type = _typed(path, _read(path, room))
        room -= len(data)
        _require_room(path, room)
        parts.append(_part(path.name, data, media_type))
    return parts


def _read(path: Path, room: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(room + 1)
    except IsADirectoryError:
        raise CommandError(f"{path} is a folder. Name each file.", "unreadable_file") from None
    except OSError as error:
        cause = f"{path} cannot be read: {error.strerror}. Check the path."
        raise CommandError(cause, "unreadable_file") from None
    _require_room(path, room - len(data))
    return data


def _require_room(path: Path, left: int) -> None:
    if left < 0:
        raise CommandError(
            f"{path} does not fit: a message's files may have {MAX_BYTES // 2**20} MiB in all. "
            "Send less, or give the agent a tool that reads it.",
            "too_large",
        )


def _typed(path: Path, data: bytes) -> tuple[bytes, str]:
    """Text is sent as plain UTF-8, however it was saved, so that every agent reads it alike."""
    suffix = path.suffix.lower()
    media_type = _BINARY_TYPES.get(suffix)
    if media_type is None:
        data, media_type = _text_of(path, data).encode(), _TEXT_TYPES.get(suffix, "text/plain")
    if not data:
        raise CommandError(f"{path} is empty. Leave it out.", "unsupported_file")
    return data, media_type


def _text_of(path: Path, data: bytes) -> str:
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        if "\0" not in (text := data.decode("utf-16" if is_wide else "utf-8-sig")):
            return text
    except UnicodeDecodeError:
        pass
    raise CommandError(
        f"{path} is not UTF-8 or UTF-16 text, nor one of {', '.join(_BINARY_TYPES)}. "
        "Save it as one of these.",
        "unsupported_file",
    )


def _part(name: str, data: bytes, media_type: str) -> JsonObject:
    family = media_type.partition("/")[0]
    source = {"type": "data", "value": base64.b64encode(data).decode(), "mimeType": media_type}
    return {
        "type": family if family in ("image", "audio", "video") else "document",
        "source": source,
        "metadata": {"filename": name.encode(errors="replace").decode()},
    }
