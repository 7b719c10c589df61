"""Only a private server may name private addresses, and a lookup alone does not make it one."""

import asyncio

import pytest

from orchestrator.infra.clients.address_guard import is_private_host
from orchestrator.infra.clients.addresses import AddressRules, entries


@pytest.mark.parametrize(
    ("host", "address", "allowed", "expected"),
    [
        ("mcp.vendor.example", "10.1.2.3", "", False),
        ("mcp.vendor.example", "127.0.0.1", "*", False),
        ("mcp.vendor.example", "10.1.2.3", "*, *.corp.example", False),
        ("mcp.corp.example", "10.1.2.3", "*, *.corp.example", True),
        ("mcp.corp.example", "10.1.2.3", "public, 10.0.0.0/8", True),
        ("mcp.corp.example", "8.8.8.8", "*.corp.example", False),
        ("wiki.internal", "10.1.2.3", "", True),
        ("localhost", "127.0.0.1", "", True),
        ("10.1.2.3", "10.1.2.3", "", True),
    ],
)
async def test_which_servers_are_private(monkeypatch, host, address, allowed, expected):
    async def look_up(*_, **__):
        return [(None, None, None, "", (address, 0))]

    with monkeypatch.context() as patch:
        patch.setattr(asyncio.get_running_loop(), "getaddrinfo", look_up)
        assert await is_private_host(host, 443, AddressRules(entries(allowed))) is expected
