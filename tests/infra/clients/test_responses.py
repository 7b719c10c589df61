import gzip
import zlib

import httpx
import pytest

from orchestrator.infra.clients.responses import iter_body

BODY = b"0" * (5 * 2**20)


async def chunks_of(encoded, encoding):
    response = httpx.Response(
        200, headers={"content-encoding": encoding}, stream=httpx.ByteStream(encoded)
    )
    return [chunk async for chunk in iter_body(response)]


@pytest.mark.parametrize(
    ("encoded", "encoding"),
    [
        (gzip.compress(BODY), "gzip"),
        (gzip.compress(BODY[:9]) + gzip.compress(BODY[9:]), "GZIP"),
        (zlib.compress(BODY), "deflate"),
        (zlib.compress(BODY, wbits=-15), "deflate"),
        (gzip.compress(zlib.compress(BODY)), "deflate, gzip"),
    ],
    ids=["gzip", "two members", "zlib", "raw deflate", "twice"],
)
async def test_a_compressed_body_comes_whole_and_a_mebibyte_at_a_time(encoded, encoding):
    chunks = await chunks_of(encoded, encoding)

    assert b"".join(chunks) == BODY
    assert max(map(len, chunks)) == 2**20


async def test_a_damaged_body_is_an_error():
    with pytest.raises(httpx.DecodingError):
        await chunks_of(b"not gzip", "gzip")
