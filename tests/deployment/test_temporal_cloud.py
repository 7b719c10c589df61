"""Readiness under a Temporal Cloud API key."""

import subprocess

import pytest
from temporalio.client import Client
from temporalio.service import RPCError

from orchestrator.infra.clients.temporal import Workflows
from tests.support.node import NODE_MODULES, node


@pytest.fixture(scope="module")
def address():
    command = [node(), NODE_MODULES.with_name("temporal_cloud.mjs")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


@pytest.mark.parametrize(("key", "is_ready"), [("valid", True), ("busy", True), ("revoked", False)])
async def test_a_process_is_ready_while_its_key_opens_the_namespace(address, key, is_ready):
    client = await Client.connect(address, namespace="shop.a1b2c", api_key=key, tls=False)

    assert await Workflows(client).is_reachable() is is_ready
    with pytest.raises(RPCError):
        await client.service_client.check_health()
