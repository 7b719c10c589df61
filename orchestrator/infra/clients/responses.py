"""Reads the body and the `Retry-After` header of an HTTP response."""

import zlib
from collections.abc import AsyncIterator, Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime

import httpx

from orchestrator.domain.clock import seconds_until

ACCEPT_ENCODING = "gzip, deflate"
"""All that `iter_body` decodes. httpx would also offer zstd or br if their libraries are there."""

_MAX_CHUNK_BYTES = 2**20
_MAX_ENCODINGS = 5
_GZIP_OR_ZLIB, _RAW_DEFLATE = 32 + zlib.MAX_WBITS, -zlib.MAX_WBITS


def iter_body(response: httpx.Response) -> AsyncIterator[bytes]:
    """Like `aiter_bytes`, but decompresses 1 MiB at a time so that callers can limit the size.

    httpx decompresses each chunk whole, and a small chunk can expand to fill the memory.
    """
    encodings = response.headers.get_list("content-encoding", split_commas=True)
    if len(encodings) > _MAX_ENCODINGS:
        raise httpx.DecodingError("too many content encodings")
    chunks = response.aiter_raw()
    for encoding in reversed(encodings):
        if encoding.lower() in ("gzip", "deflate"):
            chunks = _decompress(chunks, may_be_raw=encoding.lower() == "deflate")
    return chunks


async def read_body(response: httpx.Response, max_bytes: int) -> bytes | None:
    """Returns None if the body is larger than `max_bytes`."""
    body = bytearray()
    async for chunk in iter_body(response):
        body += chunk
        if len(body) > max_bytes:
            return None
    return bytes(body)


async def _decompress(chunks: AsyncIterator[bytes], *, may_be_raw: bool) -> AsyncIterator[bytes]:
    decompressor = None
    async for chunk in chunks:
        while chunk:
            if decompressor is None or decompressor.eof:  # A gzip body may have several members.
                # Some servers send `deflate` without the zlib header, whose low four bits are 8.
                is_raw = may_be_raw and chunk[0] & 0x0F != 8
                decompressor = zlib.decompressobj(_RAW_DEFLATE if is_raw else _GZIP_OR_ZLIB)
            try:
                while not decompressor.eof and (
                    output := decompressor.decompress(chunk, _MAX_CHUNK_BYTES)
                ):
                    yield output
                    chunk = decompressor.unconsumed_tail
            except zlib.error as error:
                raise httpx.DecodingError(str(error)) from error
            chunk = decompressor.unused_data.lstrip(b"\0")


def retry_after(headers: Mapping[str, str]) -> float:
    """Returns the seconds to wait, or zero if the header is absent, invalid or in the past."""
    value = headers.get("retry-after", "").strip()
    if value.isdecimal():
        return float(value)
    try:
        moment = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return 0
    return max(0, seconds_until(moment.replace(tzinfo=moment.tzinfo or UTC)))
