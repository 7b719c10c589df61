"""Stands in for a search engine and a ticket system: python tools_server.py [PORT]"""

import socket
import sys
from itertools import count

import uvicorn
from mcp.server.mcpserver import MCPServer

PAGES = [
    {"title": "Checkout timeouts", "snippet": "They began when the connection pool was halved."},
    {"title": "Sizing a pool", "snippet": "Timeouts under load mean too few connections."},
    {"title": "Expired certificates", "snippet": "Renew them a month ahead."},
]

server = MCPServer("web-tools", log_level="WARNING")
numbers = count(1)


@server.tool()
def web_search(query: str) -> dict[str, list[dict[str, str]]]:
    """Find the pages that hold any word of the query."""
    words = set(query.lower().split())
    return {"pages": [p for p in PAGES if words & set(" ".join(p.values()).lower().split())]}


@server.tool()
def create_ticket(title: str, body: str) -> str:
    """File a ticket, and return its number."""
    return f"TICKET-{next(numbers)}"


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8305))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
