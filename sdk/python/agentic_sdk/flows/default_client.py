"""Provides the client for a flow that was not given one."""

import asyncio
import atexit
import threading

from agentic_sdk.cli.local import configured_url, find_platform
from agentic_sdk.client import PlatformClient
from agentic_sdk.embedding.child import ServerProcess
from agentic_sdk.embedding.environment import child_environment

_child: ServerProcess | None = None
_lock = threading.Lock()


async def default_client() -> PlatformClient:
    if configured_url() and (found := find_platform()):
        return PlatformClient(*found)
    server = await asyncio.to_thread(_shared_child().ready)
    return PlatformClient(server.url, server.token)


def _shared_child() -> ServerProcess:
    """Returns one server for the whole process, so that sessions last across runner calls."""
    global _child
    with _lock:
        if _child is None or _child.has_exited:
            _child = ServerProcess(None, child_environment([], {}))
            atexit.register(_child.stop)
        return _child
