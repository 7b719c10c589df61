"""Describes MCP servers. Equal descriptions share connections."""

from dataclasses import dataclass, field
from typing import TypeAlias


@dataclass(frozen=True)
class HttpServer:
    url: str = field(repr=False)
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    sse: bool = False
    """Whether the server speaks the old HTTP+SSE transport."""


@dataclass(frozen=True)
class StdioServer:
    command: str
    args: tuple[str, ...] = field(default=(), repr=False)
    env: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """Added to PATH, HOME and the few other harmless variables that the program inherits."""
    cwd: str | None = None


McpServer: TypeAlias = HttpServer | StdioServer
