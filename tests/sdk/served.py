"""SDK agents behind real servers, for the orchestrator to call on either path."""

from contextlib import ExitStack

import httpx
import pytest

from agentic_sdk import AgenticAgent, create_server
from tests.support.agents import call, echo_results
from tests.support.serving import serve_in_thread


class Served:
    """An agent whose `on_turn` is the given function. `requests` has what that was given."""

    def __init__(self, on_turn, only_from=None, **attributes):
        self.name = attributes.get("name", AgenticAgent.name)
        self.requests = requests = []

        async def recording(_, request):
            requests.append(request)
            return await on_turn(request)

        self._class = type("Agent", (AgenticAgent,), {"on_turn": recording, **attributes})
        self._only_from, self._stack, self.url = only_from, ExitStack(), None

    def __enter__(self):
        port = httpx.URL(self.url).port if self.url else 0
        app = create_server(self._class(), only_from=self._only_from)
        self.url = self._stack.enter_context(serve_in_thread(app, port))
        return self

    def __exit__(self, *_):
        self._stack.close()

    def restart(self):
        self.__exit__()
        self.__enter__()


@pytest.fixture
def served():
    with ExitStack() as stack:
        yield lambda on_turn, **options: stack.enter_context(Served(on_turn, **options))


@pytest.fixture(params=["called", "delegated"])
def path(request):
    return request.param


def _delegating(body):
    if body["messages"][-1]["role"] == "tool":
        return echo_results(body)
    return call("invoke_agent", {"agentId": "worker", "message": "Go"})


@pytest.fixture
def install(admin, add_agent, served, path):
    """A run of `agent` reaches the SDK agent: over AG-UI, by delegation, or at once over A2A."""

    def set_up(on_turn, *, tools=None, **options):
        name = "worker" if path == "delegated" else "agent"
        agent = served(on_turn, name=name, **options)
        if path == "called":
            admin.post("/api/agents", {"name": name, "agUiUrl": f"{agent.url}/ag-ui"})
        else:
            admin.post("/api/agents", {"name": name, "a2aUrl": agent.url})
        if path == "delegated":
            add_agent(_delegating)
            admin.post("/api/agents/agent/delegates", {"agentId": name})
        for tool, conditions in (tools or {}).items():
            admin.tool(tool)
            for holder in {"agent", name}:
                admin.grant(tool, holder, **conditions)
        return agent

    return set_up


def own_run(user, run):
    """The SDK agent's run in the tree. Its calls through /mcp are later runs of its own."""
    delegated = user.items("/api/runs", rootRunId=run["id"], agentId="worker")
    return delegated[-1] if delegated else user.get(f"/api/runs/{run['id']}")


def answer_in(request):
    return request.context["hitl_response"]["action"]["context"]
