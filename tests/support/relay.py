"""A connection to the orchestrator that a test can cut."""

import asyncio
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

from agentic_sdk import PlatformClient


@asynccontextmanager
async def relay(url):
    """Yields a server that passes bytes on to `url`, and a function that cuts its connections."""
    ends = []

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def connect(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        ends.extend([writer, far_writer])
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    def cut():
        for end in ends:
            end.close()

    async with await asyncio.start_server(connect, "127.0.0.1", 0) as server:
        yield server, cut
        cut()


def through(server, admin):
    return PlatformClient(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", admin.token)
