"""What an agent's retention keeps, and for how long."""

import asyncio
from uuid import uuid4

import pytest

from orchestrator.api.agui.pruning import prune
from orchestrator.infra.db.database import Database
from orchestrator.infra.yaml_files import load
from orchestrator_cli.embedded import Postgres
from tests.engine.delegation.test_delegation import invoke
from tests.operations.retention.conftest import until
from tests.support.agents import Gate, call, echo_results, fail, say
from tests.support.agui_client import said
from tests.support.manifests import flow, llm
from tests.support.manifests import load as load_manifests
from tests.test_docs import examples

SOON = 0.01
NOTHING = {"mode": "none", "graceSeconds": SOON}


def erased(user, run, extent="all"):
    return until(lambda: (seen := user.wait(run))["erased"] == extent and seen)


def is_looked_at(tables, run):
    query = "select not exists (select from run_retention where run_id = $1 and erase_at <= now())"
    return tables.rows(query, run["id"]) == [(True,)]


def make_due(tables, run, idle):
    until(lambda: is_looked_at(tables, run))  # a sweep under way would write over the new time
    query = """with due as (update run_retention set erase_at = now() where run_id = $1)
        update runs set finished_at = now() - $2::text::interval where id = $1"""
    tables.rows(query, run["id"], idle)


def test_the_manuals_agent_keeps_its_result_alone_then_a_record_then_nothing(
    admin, user, add_agent, tables, mark
):
    (agent,) = load(examples("docs/how-to/retention.md", "yaml")[0], "the manual").value["agents"]
    add_agent(call("echo", {"text": mark}), say("The result"), retention=agent["retention"])
    admin.tool("echo")
    admin.grant("echo")
    run = user.run(mark)
    until(lambda: is_looked_at(tables, run))
    assert len(user.messages(run)) == 4

    make_due(tables, run, "61 seconds")
    assert erased(user, run, "all_but_result")["output"] == "The result"
    assert user.events(run)[-1]["result"] == "The result"
    assert tables.holding(mark) == set()

    make_due(tables, run, "30 days")
    assert erased(user, run)["output"] is None
    assert "result" not in user.events(run)[-1]

    make_due(tables, run, "37 days")
    until(lambda: not user.items("/api/runs"))
    assert user.items("/api/sessions") == []
    assert len(admin.audit(run, type="run:erase")) == 2
    assert admin.get("/api/audit/chain")["intact"]


def test_nothing_is_erased_from_under_a_session_or_a_tree_that_goes_on(
    admin, user, add_agent, tables, mark
):
    gate = Gate()
    first_turn = Gate()
    steps = [first_turn, say("One")], invoke("helper"), [gate, echo_results]
    add_agent(*steps, retention=NOTHING)
    add_agent(say(mark), name="helper", retention=NOTHING)
    admin.post("/api/agents/agent/delegates", {"agentId": "helper"})
    first = user.run(wait=0)
    second = user.run(sessionId=first["sessionId"], ifBusy="enqueue", wait=0)
    first_turn.open()
    gate.wait_reached()
    (child,) = user.items("/api/runs", parentRunId=second["id"])

    until(lambda: is_looked_at(tables, first) and is_looked_at(tables, child))
    assert [user.wait(run)["output"] for run in (first, child)] == ["One", mark]

    gate.open()
    erased(user, second)
    assert [user.wait(run)["erased"] for run in (first, child)] == ["all", "all"]
    assert tables.holding(mark) == set()


def test_a_steps_result_is_kept_while_a_retry_needs_it(admin, user, add_agent, model, tables):
    add_agent(fail("down"), [gate := Gate(), say("Up")], name="shaky")
    early = llm(model, "early", retention={"ttlSeconds": 3600})
    load_manifests(admin, flow("sequential", early, {"ref": "shaky"}, output="{{early}}"))
    failed = user.run()
    step = user.items("/api/runs", parentRunId=failed["id"])[-1]
    again = user.post(f"/api/runs/{failed['id']}/retry")
    gate.wait_reached()

    make_due(tables, step, "2 hours")
    until(lambda: is_looked_at(tables, step))
    gate.open()

    assert user.ended(again)["output"] == "Hello"


def test_a_thread_goes_with_its_session_and_old_exchanges_are_pruned(
    serve, user, add_agent, tables
):
    add_agent(say("Hello"), retention={"ttlSeconds": 3600})

    def ask(thread, **fields):
        body = {"threadId": thread, "runId": uuid4().hex, "messages": [said("Hi")], **fields}
        return user.send("POST", "/api/agents/agent/ag-ui", body).text

    def counts():
        query = """select count(distinct t.key), count(e.key) from agui_threads t
            left join agui_exchanges e on e.thread_key = t.key where tenant_id = $1"""
        return tables.rows(query, tenant)[0]

    async def pruning():
        database = Database(Postgres(serve.data_dir).url_while_another_runs_it())
        await prune(database)
        await database.engine.dispose()

    tenant = user.get("/api/me")["tenantId"]
    assert "Hello" in ask("kept")
    assert "RUN_ERROR" in ask("refused", resume=[{"interruptId": "no", "status": "cancelled"}])
    asyncio.run(pruning())
    assert counts() == (2, 1)
    aging = """with t as (update agui_threads set created_at = now() - interval '25 hours'
        where tenant_id = $1 returning key, created_at)
        update agui_exchanges set created_at = t.created_at from t where thread_key = t.key"""
    tables.rows(aging, tenant)
    asyncio.run(pruning())
    assert counts() == (1, 0)

    (run,) = user.items("/api/runs")
    make_due(tables, run, "1 hour")
    erased(user, run)
    make_due(tables, run, "8 days")
    until(lambda: counts() == (0, 0))
    assert "Hello" in ask("kept")


def test_a_developer_can_only_ask_to_keep_less_of_an_agent_that_holds_grants(admin):
    developer = admin.user("developer", "developer")
    developer.post("/api/agents", {"name": "agent"})
    admin.tool("pay")
    admin.grant("pay")

    assert not developer.patch("/api/agents/agent", {"retention": NOTHING}).get("retention")
    assert admin.post("/api/agents/agent/approve")["retention"]["mode"] == "none"


@pytest.mark.parametrize("retention", [{"mode": "never"}, {"ttlSeconds": 0}, {"ttlSeconds": 1e99}])
def test_a_retention_that_makes_no_sense_is_refused(admin, retention):
    refusal = admin.post("/api/agents", {"name": "agent", "retention": retention}, expect=422)

    assert next(iter(retention)) in str(refusal)
