"""Puts TLS in front of a server on loopback, as hosted PostgreSQL and Temporal have it."""

import asyncio
import ssl
import subprocess
from contextlib import contextmanager, suppress

from anyio.from_thread import start_blocking_portal

_POSTGRES_ASKS_FOR_TLS = bytes.fromhex("0000000804d2162f")


def make_certificate(folder):
    """Returns the files of a certificate for localhost that is its own authority, and its key."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
    command += "-addext subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:FALSE "
    command += "-keyout tls.key -out tls.crt"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "tls.crt", folder / "tls.key"


@contextmanager
def tls_proxy(port, certificate, key, *, is_postgres=False):
    """Yields its own port. For Temporal it demands that certificate of the client too."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    if not is_postgres:
        context.set_alpn_protocols(["h2"])
        context.load_verify_locations(certificate)
        context.verify_mode = ssl.CERT_REQUIRED

    async def copy(reader, writer):
        try:
            while data := await reader.read(65536):
                writer.write(data)
        finally:
            writer.transport.abort()

    async def relay(reader, writer):
        with suppress(OSError, EOFError, asyncio.CancelledError):
            if is_postgres:
                assert await reader.readexactly(8) == _POSTGRES_ASKS_FOR_TLS
                writer.write(b"S")
                await writer.start_tls(context)
            answers, requests = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(copy(reader, requests), copy(answers, writer))
        writer.transport.abort()

    async def listen():
        return await asyncio.start_server(relay, "127.0.0.1", ssl=None if is_postgres else context)

    with start_blocking_portal() as portal:
        server = portal.call(listen)
        try:
            yield server.sockets[0].getsockname()[1]
        finally:
            portal.call(server.close)
