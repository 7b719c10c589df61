"""IBM's ContextForge, an MCP gateway, on PostgreSQL with its sign-in and its audit trail on."""

import asyncio
import os
import secrets
import socket
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import httpx

from benchmarks.stack import Stack

_BIN = Path(__file__).parents[2] / ".venv-contextforge" / "bin"
_ADMIN = "admin@example.com"
_START_SECONDS = 120
_SETTINGS = {
    "AUTH_REQUIRED": "true",
    "AUDIT_TRAIL_ENABLED": "true",
    "PLATFORM_ADMIN_EMAIL": _ADMIN,
    "PASSWORD_CHANGE_ENFORCEMENT_ENABLED": "false",
    "SSRF_ALLOW_LOCALHOST": "true",  # The tool's server is on this machine.
    "RATE_LIMITING_ENABLED": "false",  # It allows 100 calls a minute. Ours has no limit by default.
    "DISABLE_ACCESS_LOG": "true",
    "DB_POOL_SIZE": "20",  # As ours. Its default exceeds what PostgreSQL allows.
}
# It then reuses its session with the tool's server, and a client must keep to one process.
_SESSIONS = {"USE_STATEFUL_SESSIONS": "true", "CACHE_TYPE": "memory"}


@asynccontextmanager
async def contextforge(stack: Stack, *, sessions: bool) -> AsyncIterator[tuple[str, str]]:
    """Gives the address of its MCP endpoint and a token. It offers the tool `instant-write`."""
    assert _BIN.exists(), "`make bench` creates .venv-contextforge"
    name = "contextforge_sessions" if sessions else "contextforge"
    database_url = await stack.new_database(name)
    password = f"Aa1!{secrets.token_urlsafe(24)}"
    settings = {
        **_SETTINGS,
        **(_SESSIONS if sessions else {}),
        "PATH": os.environ["PATH"],
        "DATABASE_URL": database_url.replace("postgresql:", "postgresql+psycopg:", 1),
        "JWT_SECRET_KEY": secrets.token_urlsafe(48),
        "AUTH_ENCRYPTION_SECRET": secrets.token_urlsafe(48),
        "PLATFORM_ADMIN_PASSWORD": password,
        "DEFAULT_USER_PASSWORD": password,
        "BASIC_AUTH_PASSWORD": password,
    }
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    command = ["mcpgateway.main:app", "--port", port, "--no-access-log", "--log-level", "error"]
    log = stack.folder / f"{name}.log"
    with log.open("wb") as output:
        process = await asyncio.create_subprocess_exec(
            _BIN / "uvicorn",
            *command,
            env=settings,
            cwd=stack.folder,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        url = f"http://127.0.0.1:{port}"
        async with httpx.AsyncClient(base_url=url, timeout=60, trust_env=False) as http:
            async with asyncio.timeout(_START_SECONDS):
                while not await _is_up(http):
                    assert process.returncode is None, log.read_text()
                    await asyncio.sleep(0.2)
            server_id, token = await _set_up(http, password, stack.peer_url)
        yield f"{url}/servers/{server_id}/mcp", token
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


async def _is_up(http: httpx.AsyncClient) -> bool:
    try:
        return (await http.get("/health")).is_success
    except httpx.ConnectError:
        return False


async def _set_up(http: httpx.AsyncClient, password: str, peer_url: str) -> tuple[str, str]:
    """Signs in, registers the tool's server, and offers its tools as a virtual server."""

    async def request(path: str, body: object = None) -> httpx.Response:
        response = await http.request("GET" if body is None else "POST", path, json=body)
        assert response.is_success, response.text
        return response

    signed_in = await request("/auth/email/login", {"email": _ADMIN, "password": password})
    token = signed_in.json()["access_token"]
    http.cookies.clear()
    http.headers["Authorization"] = f"Bearer {token}"
    peer = {"name": "instant", "url": f"{peer_url}/mcp", "transport": "STREAMABLEHTTP"}
    await request("/gateways", peer)
    tools = [tool["id"] for tool in (await request("/tools")).json()]
    server = await request("/servers", {"server": {"name": "bench", "associated_tools": tools}})
    return server.json()["id"], token
