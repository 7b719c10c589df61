"""Chooses a file's media type by its name."""

from pathlib import PurePath

# The system's own table differs between machines, and takes a TypeScript file for a video.
_OFFICE = "application/vnd.openxmlformats-officedocument"
BINARY_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".heic": "image/heic",
    ".mp3": "audio/mpeg",
    ".m4a": "audio/mp4",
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
TEXT_TYPES = {
    ".csv": "text/csv",
    ".html": "text/html",
    ".json": "application/json",
    ".md": "text/markdown",
    ".txt": "text/plain",
}


def media_type_of(filename: str) -> str:
    suffix = PurePath(filename).suffix.lower()
    return BINARY_TYPES.get(suffix) or TEXT_TYPES.get(suffix, "application/octet-stream")
