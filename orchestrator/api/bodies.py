"""Reads request bodies for every protocol, so that they all have the same limits."""

from json import detect_encoding

from starlette.requests import Request

from orchestrator.domain import input_limits
from orchestrator.domain.errors import Invalid, TooLarge
from orchestrator.domain.json import Json

MAX_PROTOCOL_VALUES = 2_000


async def read(request: Request, max_bytes: int) -> bytes:
    """Returns JSON text that is small enough to parse."""
    chunks, size = [], 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > max_bytes:
            most = f"{max_bytes // 2**20} MiB" if max_bytes >= 2**20 else f"{max_bytes // 1024} KiB"
            raise TooLarge(f"The request is too large: it may have {most}. Send less.")
        chunks.append(chunk)
    body = b"".join(chunks)
    chunks.clear()
    # The parser also takes UTF-16 and UTF-32, where a quote's byte can be part of any character.
    encoding = detect_encoding(body)
    is_utf8 = encoding.startswith("utf-8")
    input_limits.require_few_values(body if is_utf8 else body.decode(encoding, "replace").encode())
    return body


def require_small_message(message: Json, content: str) -> None:
    """Limits an MCP or A2A message, since those libraries report every invalid item of a list.

    Pass `message` without its free-form parts. `content` names those parts in the error.
    """
    if input_limits.has_more_values(message, MAX_PROTOCOL_VALUES):
        raise Invalid(
            f"Apart from {content}, a message may hold {MAX_PROTOCOL_VALUES:,} values. Send less."
        )


def without(value: Json, *keys: str) -> Json:
    return {k: v for k, v in value.items() if k not in keys} if isinstance(value, dict) else value
