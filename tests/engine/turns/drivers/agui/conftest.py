import pytest

from orchestrator.engine.turns.drivers.agui import AgUiDriver, SegmentLimits
from orchestrator.infra.clients.http import http_client
from tests.engine.turns.drivers.agui.conversation import Conversation
from tests.support.agents import AgentServer


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="package")
def scripts():
    with AgentServer() as server:
        yield server


@pytest.fixture
async def http():
    async with http_client() as client:
        yield client


@pytest.fixture
def talk(scripts, http):
    def start(*steps, **limits):
        agent = scripts.add(*steps)
        return Conversation(AgUiDriver(http, SegmentLimits(**limits)), agent.url, agent)

    return start
