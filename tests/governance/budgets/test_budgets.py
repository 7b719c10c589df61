import asyncio
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from ruamel.yaml import YAML
from sqlalchemy import func, select, update

from orchestrator.governance.budgets import totals
from orchestrator.governance.budgets.tables import Charge, DailyTotal
from orchestrator.infra.db.database import Database
from orchestrator_cli.embedded.postgres import ROLE
from tests.engine.delegation.test_delegation import invocation
from tests.support.agents import call, fail, finish, say
from tests.support.mcp_callers import bearer, failure_of, mcp_client
from tests.support.paths import ROOT

MILLION = 10**6


def used(model="own", tokens=MILLION, **fields):
    return {"model": model, "inputTokens": tokens, **fields}


def answering(*usage):
    return [say("Done"), finish(usage=list(usage or [used()]))]


def calling(name="nothing", args=None):
    return [call(name, args), finish(usage=[used()])]


def spend(caller, by, **filters):
    items = caller.get("/api/usage", by=by, **filters)["items"]
    return [(item["key"], item["costUsd"]) for item in items]


def refusal(run):
    assert (run["status"], run["error"]["code"]) == ("failed", "budget_exceeded")
    return run["error"]["message"]


def database_url(serve):
    folder = serve.data_dir / "postgresql"
    port = (folder / "data/postmaster.pid").read_text().splitlines()[3]
    password = (folder / "password").read_text().strip()
    return f"postgresql://{ROLE}:{password}@127.0.0.1:{port}/postgres"


@pytest.fixture(autouse=True)
def own_price(admin):
    admin.post("/api/prices", {"model": "own", "inputUsd": 0.7, "outputUsd": 2})


@pytest.fixture
def budget(admin):
    return lambda name="cap", period="day", **fields: admin.post(
        "/api/budgets", {"name": name, "period": period, **fields}
    )


def test_each_model_is_charged_at_its_own_price(admin, user, add_agent):
    special = {"inputUsd": 10, "outputUsd": 20, "cachedInputUsd": 1}
    admin.post("/api/prices", {"model": "own", "provider": "dear", **special})
    admin.post("/api/prices", {"model": "gpt-4o", "inputUsd": 0, "outputUsd": 0})
    usage = [
        # OpenAI's list: $0.15 a million for input, half that if cached, and $0.60 for output.
        used("gpt-4o-mini", 2 * MILLION, cachedInputTokens=MILLION, outputTokens=MILLION),
        used("OWN", outputTokens=MILLION, costUsd=0),
        used(provider="dear", cachedInputTokens=9 * MILLION, totalTokens=2 * MILLION),
        used("gpt-4o"),
    ]
    add_agent(answering(*usage))

    run = user.run()

    assert [each["costUsd"] for each in run["usageByModel"]] == [0.825, 2.7, 21, 0]
    assert run["usage"]["costUsd"] == 24.525
    assert admin.audit(run)[-1]["data"]["costUsd"] == 24.525
    assert spend(admin, "model") == [
        ("dear/own", 21),
        ("OWN", 2.7),
        ("gpt-4o-mini", 0.825),
        ("gpt-4o", 0),
    ]


def test_an_unknown_price_is_not_zero(admin, user, add_agent):
    add_agent(answering(used(), used("home-made", 7), used("gpt-4o", 2, provider="my-gpu")))

    run = user.run()

    total = admin.get("/api/usage")["total"]
    assert (run["status"], run["usage"]["costUsd"], total["costUsd"]) == ("completed", None, None)
    assert (total["knownCostUsd"], total["unpricedTokens"]) == (0.7, 9)


@pytest.mark.parametrize("limited", ["run", "tenant"])
def test_an_unknown_price_does_not_pass_a_dollar_limit(admin, user, add_agent, budget, limited):
    add_agent(answering(used("home-made")), limits={"maxCostUsd": 50} if limited == "run" else {})
    add_agent(answering(), name="other")
    if limited == "tenant":
        budget(maxCostUsd=50)

    assert "No price is known for 'home-made'" in refusal(user.run())
    assert user.run(agent="other")["status"] == "completed"
    admin.post("/api/prices", {"model": "*", "inputUsd": 3, "outputUsd": 3})
    run = user.run()
    assert (run["status"], run["usage"]["costUsd"]) == ("completed", 3)


def test_a_runs_limit_holds_through_pauses_and_stops_its_last_calls(admin, user, add_agent, mark):
    paying = calling("pay", {"amount": 1, "to": mark})
    agent = add_agent(*[paying] * 9, limits={"maxCostUsd": 2.1})
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)

    run = user.run()
    for cost in (0.7, 1.4):
        assert run["usage"]["costUsd"] == cost
        user.approve(*user.pending(run))
        run = user.wait(run)

    assert "maxCostUsd (2.1) of agent" in refusal(run)
    assert (len(agent.requests), len(user.messages(run, "tool"))) == (3, 2)


@pytest.mark.parametrize("limited", ["run", "day"])
def test_a_sub_agent_spends_its_callers_money(admin, user, add_agent, budget, limited):
    limits = {"maxCostUsd": 2} if limited == "run" else {}
    add_agent(calling(*invocation("helper")), answering(), limits=limits)
    helper = add_agent(*[calling()] * 9, name="helper", limits={"maxCostUsd": 100})
    admin.post("/api/agents/agent/delegates", {"agentId": "helper"})
    if limited == "day":
        budget(agentId="agent", maxCostUsd=2)

    run = user.run()

    assert "maxCostUsd (2)" in refusal(run)
    assert (run["usage"]["costUsd"], len(helper.requests)) == (2.1, 2)
    assert spend(admin, "agent") == [("agent", 2.1), ("helper", 1.4)]
    assert spend(admin, "user") == [("requester", 2.1)]
    assert spend(admin, "model", agentId="helper") == [("own", 1.4)]


def test_a_budget_binds_those_it_names_and_failed_attempts_count(admin, user, add_agent, budget):
    agent = add_agent(answering())
    add_agent([fail("Broken", usage=[used()])], name="broken")
    app = admin.user("app", "service")
    budget("each", eachUser=True, maxTokens=2 * MILLION)
    budget("guest", "month", userId="guest", maxCostUsd=0.5)

    assert user.run(agent="broken")["error"]["code"] == "agent_error"
    assert user.run()["status"] == "completed"
    assert "'each' has reached maxTokens" in refusal(user.run())
    assert app.run(onBehalfOf="guest")["status"] == "completed"
    assert "next month" in refusal(app.run(onBehalfOf="guest"))
    assert app.run(onBehalfOf="another")["status"] == "completed"
    assert len(agent.requests) == 3

    admin.patch("/api/budgets/each", {"maxTokens": 3 * MILLION})
    assert user.run()["status"] == "completed"
    assert spend(user, "model", userId="requester") == [("own", 2.1)]
    user.get("/api/usage", userId="guest", expect=403)


@pytest.mark.anyio
async def test_a_spent_budget_stops_calls_over_mcp_too(admin, user, add_agent, budget, mark):
    add_agent(answering())
    admin.tool("pay")
    admin.grant("pay")
    budget(maxTokens=1)
    user.run()

    async with mcp_client(admin.url, bearer(admin.post("/api/agents/agent/keys", {}))) as client:
        result = await client.call_tool("pay", {"amount": 1, "to": mark})

    assert "'cap' has reached" in failure_of(result)["message"]


def test_totals_stay_exact_and_a_new_period_starts_afresh(serve, admin, user, add_agent, budget):
    chance = random.Random(1)
    wide = "".join(chr(chance.randrange(0x20000, 0x2A000)) for _ in range(256))
    odd = [used(f"{n}{wide}", 1, provider=wide) for n in range(60)]
    add_agent(answering(used(), *odd))
    budget(maxTokens=6 * MILLION)
    budget("monthly", "month", maxTokens=7 * MILLION)
    tenant = admin.get("/api/me")["tenantId"]

    async def fold(move_to=None):
        """As several workers at once. Moving the totals back stands in for time passing."""
        database = Database(database_url(serve))
        await asyncio.gather(*(totals.roll_up(database) for _ in range(3)))
        async with database.transaction() as tx:
            while await tx.scalar(select(func.count()).where(Charge.tenant_id == tenant)):
                await totals.roll_up(database)
            if move_to is not None:
                await tx.execute(update(DailyTotal).filter_by(tenant_id=tenant).values(day=move_to))
        await database.engine.dispose()

    for runs in (3, 6):
        with ThreadPoolExecutor() as pool:
            assert {run["status"] for run in pool.map(user.run, "abc")} == {"completed"}
        before = admin.get("/api/usage", by="model", limit=5)
        asyncio.run(fold())
        assert admin.get("/api/usage", by="model", limit=5) == before
        assert (before["total"]["totalTokens"], before["hasMore"]) == (runs * (MILLION + 60), True)
    assert "'cap'" in refusal(user.run())

    asyncio.run(fold(move_to=DailyTotal.day - 1))
    assert user.run()["status"] == "completed"
    if not admin.get("/api/usage")["lastDay"].endswith("-01"):
        assert "'monthly'" in refusal(user.run())
    asyncio.run(fold(move_to=DailyTotal.day - 100))
    assert user.run()["status"] == "completed"


def test_mistakes_are_named(admin):
    for fields, cause in [
        ({}, "needs `maxCostUsd`"),
        ({"maxCostUsd": "$5"}, "`maxCostUsd`"),
        ({"maxCostUsd": 0}, "greater than 0"),
        ({"maxTokens": 1, "period": "week"}, "'day' or 'month'"),
        ({"maxTokens": 1, "agentId": "nobody"}, "no agent 'nobody'"),
        ({"maxTokens": 1, "userId": "a", "eachUser": True}, "Give one of"),
    ]:
        body = {"name": "cap", "period": "day"} | fields
        assert cause in admin.post("/api/budgets", body, expect=422)["detail"]
    admin.post("/api/prices", {"model": "Own", "inputUsd": 1, "outputUsd": 1}, expect=409)
    for query in [{"from": "2020-01-01"}, {"to": "soon"}, {"by": "user", "agentId": "a"}]:
        admin.get("/api/usage", expect=422, **query)


def test_the_manuals_example_applies(admin, add_agent):
    add_agent(name="support")
    manual = (ROOT / "docs/how-to/budgets.md").read_text()
    example = YAML().load(re.search(r"```yaml\n(.*?)```", manual, re.S)[1])

    admin.post("/api/apply", {"resources": example})

    assert [budget["period"] for budget in admin.items("/api/budgets")] == ["month", "day", "day"]
