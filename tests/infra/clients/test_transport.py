"""What the gateway relies on in the outbound client, against raw sockets of the test's own."""

import asyncio
import os
import socket
import ssl
import struct
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from orchestrator.domain.clock import now
from orchestrator.infra.clients import http

pytestmark = pytest.mark.anyio

OK = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok"


@pytest.fixture
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@asynccontextmanager
async def serving(answer, tls=None):
    """Yields a client, the port, and each request's head with its connection."""
    seen, writers = [], []

    async def serve(reader, writer):
        writers.append(writer)
        with suppress(asyncio.IncompleteReadError, OSError):
            while not writer.is_closing() and writer.transport.is_reading():
                seen.append((await reader.readuntil(b"\r\n\r\n"), writer))
                answer(writer, len(seen))

    async with (
        await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls) as server,
        http.http_client() as client,
    ):
        try:
            yield client, server.sockets[0].getsockname()[1], seen
        finally:
            for writer in writers:
                writer.transport.abort()


def always_ok(writer, _):
    writer.write(OK)


def tracing(begun):
    async def trace(event, info):
        begun.append(info["request"].method)

    return {"trace": trace}


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE", "POST"])
async def test_a_request_is_not_sent_again_when_a_reused_connection_drops(method):
    def answer(writer, number):
        writer.close() if number == 2 else writer.write(OK)

    async with serving(answer) as (client, port, seen):
        await client.get(f"http://127.0.0.1:{port}")
        begun = []
        with pytest.raises(httpx.RemoteProtocolError):
            await client.request(method, f"http://127.0.0.1:{port}", extensions=tracing(begun))
    assert begun == [method.encode()]
    assert [writer for _, writer in seen] == [seen[0][1]] * 2


async def test_a_connection_that_the_server_has_just_closed_is_not_used():
    async with serving(always_ok) as (client, port, seen):
        await client.get(f"http://127.0.0.1:{port}")
        with socket.socket(fileno=os.dup(seen[0][1].get_extra_info("socket").fileno())) as own:
            own.shutdown(socket.SHUT_RDWR)
        assert (await client.post(f"http://127.0.0.1:{port}")).text == "ok"


async def test_nothing_is_sent_if_the_trace_objects():
    async def too_late(*_):
        raise LookupError

    async with serving(always_ok) as (client, port, seen):
        with pytest.raises(LookupError):
            await client.post(f"http://127.0.0.1:{port}/a", extensions={"trace": too_late})
        await client.get(f"http://127.0.0.1:{port}/b%2Fc?d=%20+%7e")
    assert [head.split()[1] for head, _ in seen] == [b"/b%2Fc?d=%20+%7e"]


@pytest.mark.parametrize("header", [("a: b", "c"), ("a", "b\r\nc: d"), ("content-length", "9")])
async def test_an_invalid_header_is_refused_before_anything_is_sent(header):
    async with serving(always_ok) as (client, port, seen):
        begun, url = [], f"http://127.0.0.1:{port}"
        with pytest.raises(httpx.LocalProtocolError):
            await client.post(url, headers=[header], content=b"x", extensions=tracing(begun))
    assert begun == seen == []


async def test_what_came_before_a_broken_end_is_read_first():
    def answer(writer, _):
        writer.write(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n4\r\ndone\r\n")
        writer.close()

    async with (
        serving(answer) as (client, port, seen),
        client.stream("GET", f"http://127.0.0.1:{port}") as response,
    ):
        await seen[0][1].wait_closed()
        for _ in range(10):
            await asyncio.sleep(0)
        chunks = response.aiter_raw()
        assert await anext(chunks) == b"done"
        with pytest.raises(httpx.RemoteProtocolError):
            await anext(chunks)


async def test_a_reset_does_not_pass_for_the_end_of_a_body():
    async with (
        serving(lambda writer, _: writer.write(b"HTTP/1.1 200 OK\r\n\r\nha")) as (
            client,
            port,
            seen,
        ),
        client.stream("GET", f"http://127.0.0.1:{port}") as response,
    ):
        linger = socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
        seen[0][1].get_extra_info("socket").setsockopt(*linger)
        seen[0][1].transport.abort()
        with pytest.raises(httpx.ReadError):
            await response.aread()


@pytest.mark.parametrize("size", [1, 32 * 2**20])
async def test_a_server_that_neither_reads_nor_answers_times_out(size):
    async with serving(lambda writer, _: writer.transport.pause_reading()) as (client, port, _):
        timeout = httpx.Timeout(0.05, connect=5)
        with pytest.raises(httpx.ReadTimeout):
            await client.post(f"http://127.0.0.1:{port}", content=b"x" * size, timeout=timeout)


def certificate_for_localhost(path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    day = timedelta(days=1)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now() - day, now() + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + secret)
    return path


@pytest.mark.parametrize(
    ("is_trusted", "host"), [(True, "localhost"), (True, "127.0.0.1"), (False, "localhost")]
)
async def test_tls_checks_the_certificate_and_its_name(tmp_path, monkeypatch, is_trusted, host):
    file = certificate_for_localhost(tmp_path / "both.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(file)
    if is_trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(file))
    monkeypatch.setattr(http, "_tls", http._tls.__wrapped__)
    async with serving(always_ok, tls) as (client, port, seen):
        begun, url = [], f"https://{host}:{port}"
        if is_trusted and host == "localhost":
            assert [(await client.get(url)).text for _ in range(2)] == ["ok", "ok"]
            assert seen[0][1] is seen[1][1]
        else:
            with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
                await client.post(url, extensions=tracing(begun))
            assert begun == seen == []


async def test_a_server_is_offered_only_the_encodings_that_can_be_read():
    """httpx by itself also offers zstd or br wherever their libraries are installed."""
    async with serving(always_ok) as (client, port, seen):
        await client.get(f"http://127.0.0.1:{port}")

    assert b"\r\naccept-encoding: gzip, deflate\r\n" in seen[0][0].lower()
