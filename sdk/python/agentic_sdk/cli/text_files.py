"""Reads a text file that is named on the command line."""

import codecs
from contextlib import suppress
from pathlib import Path

from agentic_sdk.cli.output import CommandError

_MAX_BYTES = 2**24


def read(path: Path) -> str:
    """Reads UTF-8, or UTF-16 with a byte order mark. Other encodings could only be guessed."""
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise CommandError(f"{path}: {error.strerror}. Check the path.", "invalid_file") from None
    if len(content) > _MAX_BYTES:
        problem = f"It is larger than {_MAX_BYTES // 2**20} MiB. Split it up."
        raise CommandError(f"{path}: {problem}", "invalid_file")
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    with suppress(UnicodeDecodeError):
        text = content.decode("utf-16" if is_wide else "utf-8-sig")
        if "\0" not in text[:100]:  # UTF-16 without a byte order mark can decode as UTF-8.
            return text
    problem = (
        'This is not plain UTF-8 text. Save it as UTF-8; a spreadsheet calls that "CSV UTF-8".'
    )
    raise CommandError(f"{path}: {problem}", "invalid_file")
