"""Uploads the files that a command sends with a message, and names them in its parts."""

import codecs
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from agentic_sdk import PlatformClient, artifact_part
from agentic_sdk.cli.output import CommandError
from agentic_sdk.client.runs import Input
from agentic_sdk.media_types import BINARY_TYPES, TEXT_TYPES
from agentic_sdk.results import JsonObject

MAX_FILES = 99
_BLOCK_CHARACTERS = 2**20


@dataclass(frozen=True)
class Attachment:
    name: str
    media_type: str
    content: Path


async def with_files(client: PlatformClient, text: str, paths: Sequence[Path]) -> Input:
    if not paths:
        return text
    if len(paths) > MAX_FILES:
        raise CommandError(f"A message may have {MAX_FILES} files. Send fewer.", "too_large")
    parts: list[JsonObject] = [{"type": "text", "text": text}] if text else []
    with TemporaryDirectory() as folder:
        # All are checked first, so that a mistake in the last one uploads nothing.
        for file in [prepare(path, Path(folder, str(n))) for n, path in enumerate(paths)]:
            uploaded = await client.upload_artifact(
                file.content, media_type=file.media_type, filename=file.name
            )
            parts.append(artifact_part(uploaded))
    return parts


def prepare(path: Path, spare: Path) -> Attachment:
    """Copies text to `spare` as plain UTF-8, however it was saved, so that agents read it alike."""
    suffix = path.suffix.lower()
    with _opened(path) as file:
        if media_type := BINARY_TYPES.get(suffix):
            is_empty, content = not file.peek(1), path
        else:
            media_type = TEXT_TYPES.get(suffix, "text/plain")
            is_empty, content = not _copy_text(path, file, spare), spare
    if is_empty:
        raise CommandError(f"{path} is empty. Leave it out.", "unsupported_file")
    return Attachment(path.name, media_type, content)


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    try:
        with path.open("rb") as file:
            yield file
    except IsADirectoryError:
        raise CommandError(f"{path} is a folder. Name each file.", "unreadable_file") from None
    except OSError as error:
        cause = f"{path} cannot be read: {error.strerror}. Check the path."
        raise CommandError(cause, "unreadable_file") from None


def _copy_text(path: Path, file: io.BufferedReader, target: Path) -> int:
    """Returns how many bytes it wrote."""
    is_wide = file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = io.TextIOWrapper(file, "utf-16" if is_wide else "utf-8-sig", newline="")
    try:
        with text, target.open("wb") as copy:
            while "\0" not in (block := text.read(_BLOCK_CHARACTERS)):
                if not block:
                    return copy.tell()
                copy.write(block.encode())
    except UnicodeError:
        pass
    raise CommandError(
        f"{path} is not UTF-8 or UTF-16 text, nor one of {', '.join(BINARY_TYPES)}. "
        "Save it as one of these.",
        "unsupported_file",
    )
