import pytest

from tests.support.a2a_agents import RemoteAgent
from tests.support.agents import call, echo_results


@pytest.fixture
def add_remote(admin):
    """Registers an agent that has only an `a2aUrl`."""
    started = []

    def add(*steps, name="agent", **options):
        started.append(remote := RemoteAgent(*steps, **options).start())
        headers = {"X-Key": "the-agents-key"}
        admin.post("/api/agents", {"name": name, "a2aUrl": remote.url, "headers": headers})
        return remote

    yield add
    for remote in started:
        remote.stop()


@pytest.fixture
def remote_leaf(admin, add_agent, add_remote):
    """`agent` invokes `middle`, which invokes the remote `leaf`. Both say what they got back."""

    def set_up(*steps, **options):
        leaf = add_remote(*steps, name="leaf", **options)
        leaf.callers = []
        for caller, callee in [("middle", "leaf"), ("agent", "middle")]:
            invocation = call("invoke_agent", {"agentId": callee, "message": "Do it"})
            leaf.callers.append(add_agent(invocation, echo_results, name=caller))
            admin.post(f"/api/agents/{caller}/delegates", {"agentId": callee})
        return leaf

    return set_up


@pytest.fixture(params=["1.0", "0.3", "1.0-blocking", "0.3-blocking"])
def dialect(request):
    return {"version": request.param[:3], "streams": "blocking" not in request.param}
