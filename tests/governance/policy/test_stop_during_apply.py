"""An emergency stop does not queue behind other changes, nor a revocation behind a dry run."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.agents import call, echo_results
from tests.support.stack import error_of


def agents_named(prefix, count):
    return [{"name": f"{prefix}-{number}"} for number in range(count)]


def seconds_for(work, *arguments):
    started = time.monotonic()
    work(*arguments)
    return time.monotonic() - started


@pytest.mark.parametrize("dry_run", [True, False])
def test_a_stop_overtakes_a_long_apply(admin, user, add_agent, dry_run):
    add_agent(call("echo", {"text": "x"}), echo_results)
    admin.tool("echo")
    admin.grant("echo")
    stopped = agents_named("stopped", 10)
    admin.post("/api/apply", {"resources": {"agents": stopped}})
    long = {"resources": {"agents": agents_named("new", 400)}, "dryRun": dry_run}

    with ThreadPoolExecutor() as pool:
        applying = pool.submit(seconds_for, admin.post, "/api/apply", long)
        waits = [
            seconds_for(admin.post, "/api/stops", {"agentId": agent["name"]})
            for agent in (*stopped, {"name": "agent"})
        ]
        run = user.run()

    assert max(waits) < applying.result() / 2
    assert error_of(*user.messages(run, "tool")) == "denied"


def test_of_stops_sent_at_once_one_is_created(admin):
    with ThreadPoolExecutor(8) as pool:
        sent = pool.map(lambda _: admin.send("POST", "/api/stops", {"tenant": True}), range(8))

    assert sorted(response.status_code for response in sent) == [201, *[409] * 7]


def test_revocations_overtake_a_long_dry_run_which_still_succeeds(admin):
    admin.tool("echo")
    holders = agents_named("holder", 5)
    admin.post("/api/apply", {"resources": {"agents": holders}})
    grants = [f"/api/grants/{admin.grant('echo', agent['name'])['id']}" for agent in holders]
    forbid = {"name": "none", "cedar": "forbid (principal, action, resource);"}
    revocations = [
        ("PATCH", grants[0], {"permissions": ["read"]}),
        *(("DELETE", grant, None) for grant in grants),
        ("DELETE", "/api/agents/holder-0", None),
        ("POST", "/api/policies", forbid),
        ("POST", "/api/apply", {"resources": {"grants": []}, "prune": True}),
    ]
    long = {"resources": {"agents": agents_named("new", 400)}, "dryRun": True}

    with ThreadPoolExecutor() as pool:
        applying = pool.submit(admin.post, "/api/apply", long)
        answers = [admin.send(*revocation).status_code for revocation in revocations]
        assert not applying.done()

    assert answers == [200, *[204] * 6, 201, 200]
    assert [change["action"] for change in applying.result()["changes"]] == ["created"] * 400
    assert admin.items("/api/grants") == []
    assert admin.send("GET", "/api/agents/new-399").status_code == 404
