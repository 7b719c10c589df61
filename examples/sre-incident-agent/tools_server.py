"""A real MCP server over STAND-IN data: it reaches no database, tracker, Slack or web.

python tools_server.py [PORT]
"""

import os
import re
from itertools import count
from typing import Any, Literal

import uvicorn
from mcp.server.mcpserver import MCPServer

Service = Literal["checkout", "search", "login"]

TABLES = {
    "services": [
        {"name": "checkout", "team": "payments"},
        {"name": "search", "team": "discovery"},
        {"name": "login", "team": "identity"},
    ]
}
STATUS_CODES = {
    "checkout": [200] * 680 + [504] * 320,
    "search": [200] * 930 + [503] * 70,
    "login": [200] * 998 + [500] * 2,
}
RUNBOOKS = {
    "checkout": "Checkout times out when its connection pool is full. Roll back the last release.",
    "search": "Search answers 503 while it rebuilds its index. Pause the rebuild.",
}
WEB_PAGES = {"checkout": "The card processor's status page shows no outage."}

server = MCPServer("sre-tools", log_level="WARNING")
ticket_numbers = count(1)


def stand_in(**fields: Any) -> dict[str, Any]:
    return fields | {"standIn": True}


def matching(texts: dict[str, str], query: str) -> dict[str, Any]:
    words = re.findall(r"\w+", query.lower())
    return stand_in(hits=[f"[stand-in] {text}" for key, text in texts.items() if key in words])


@server.tool()
def search_knowledge_base(query: str) -> dict[str, Any]:
    """Find runbooks. Stand-in data."""
    return matching(RUNBOOKS, query)


@server.tool()
def web_search(query: str) -> dict[str, Any]:
    """Search the web. Stand-in data: nothing is fetched."""
    return matching(WEB_PAGES, query)


@server.tool()
def query_database(table: Literal["services"]) -> dict[str, Any]:
    """Read a table. Stand-in data."""
    return stand_in(rows=TABLES[table])


@server.tool()
def run_script(script: Literal["error_rate"], service: Service) -> dict[str, Any]:
    """Run a prepared script, by its name, on a stand-in request log. It accepts no code."""
    codes = STATUS_CODES[service]
    return stand_in(script=script, percent=100 * sum(code >= 500 for code in codes) / len(codes))


@server.tool()
def create_ticket(
    title: str, severity: Literal["SEV1", "SEV2", "SEV3"], body: str
) -> dict[str, Any]:
    """Open a ticket. A stand-in, which prints it."""
    id = f"INC-{next(ticket_numbers)}"
    print(f"[stand-in tracker] {id} {severity} {title!r} {body!r}", flush=True)
    return stand_in(id=id, severity=severity, title=title)


@server.tool()
def post_to_slack(channel: str, text: str) -> dict[str, Any]:
    """Post to a channel. A stand-in, which prints the message."""
    print(f"[stand-in Slack] {channel!r} {text!r}", flush=True)
    return stand_in(posted=True)


if __name__ == "__main__":
    port = int(os.environ.get("AGENTIC_PORT", 8401))
    uvicorn.run(server.streamable_http_app(), port=port, log_level="warning")
