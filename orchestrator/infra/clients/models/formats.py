"""Recognises images and audio by their first bytes, since labels are often wrong."""

import re

# How each format begins. A phone's photo is often labelled as JPEG, and providers check.
COMMON_IMAGES = {
    "image/gif": rb"GIF8",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/png": rb"\x89PNG",
    "image/webp": rb"RIFF....WEBP",
}
_IMAGES = COMMON_IMAGES | {"image/heic": rb"....ftyphei[cx]"}
_AUDIO = {
    "audio/flac": rb"fLaC",
    "audio/mp4": rb"....ftyp",
    "audio/mpeg": rb"ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
    "audio/ogg": rb"OggS",
    "audio/wav": rb"RIFF....WAVE",
    "audio/webm": rb"\x1a\x45\xdf\xa3",
}


def image_type(data: bytes) -> str | None:
    return _first_match(_IMAGES, data)


def audio_type(data: bytes) -> str | None:
    """A video in MP4 or WebM also matches, as both are containers."""
    return None if image_type(data) else _first_match(_AUDIO, data)


def extension(media_type: str) -> str:
    return "mp3" if media_type == "audio/mpeg" else media_type.partition("/")[2]


def _first_match(starts: dict[str, bytes], data: bytes) -> str | None:
    return next((kind for kind, start in starts.items() if re.match(start, data, re.DOTALL)), None)
