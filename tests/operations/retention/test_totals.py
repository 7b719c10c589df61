"""A total outlives its calls' content, and ends with its window."""

import asyncio

import pytest

from orchestrator.governance.totals import entries
from orchestrator.infra.db.database import Database
from orchestrator_cli.embedded import Postgres
from tests.operations.retention.conftest import until
from tests.support.totals import PAID, ask, obey, outcome, over, pay, recorded


@pytest.fixture
def series(admin, add_agent, tables, mark):
    add_agent(obey)
    admin.tool("pay")
    admin.grant("pay")
    admin.post("/api/totals", PAID | {"id": f"id{mark[:16]}"})
    admin.policy(over(500))
    return tables.rows("select series from totals where id = $1", f"id{mark[:16]}")[0][0]


def test_erasure_leaves_the_limit_and_no_content(admin, user, series, tables, mark):
    ask(user, pay(499, mark))

    admin.delete("/api/users/requester/content")

    assert tables.holding(mark) == tables.holding(mark.encode().hex()) == set()
    admin.patch(f"/api/totals/id{mark[:16]}", {"windowSeconds": 7200})
    assert outcome(user, pay(2, mark)) == "denied"


def test_a_total_per_session_ends_with_the_sessions_last_record(admin, user, series, tables, mark):
    admin.patch(f"/api/totals/id{mark[:16]}", {"per": ["session"]})
    run = ask(user, pay(499), sessionId="s")
    admin.delete("/api/users/requester/content")

    tables.rows("update run_retention set erase_at = now() where run_id = $1", run["id"])
    until(lambda: not tables.rows("select from runs where id = $1", run["id"]))

    assert outcome(user, pay(499), sessionId="s") == "ok"


def test_a_new_or_widened_total_counts_calls_of_earlier_days(admin, user, series, tables, mark):
    earlier = "update calls set settled_at = now() - make_interval(hours => $2) where run_id = $1"
    for amount, hours in ((1, 24 * 20), (20, 30), (300, 2)):
        tables.rows(earlier, ask(user, pay(amount))["id"], hours)
    ask(user, pay(50))

    admin.patch(f"/api/totals/id{mark[:16]}", {"per": []})
    assert recorded(admin) == 350
    admin.patch(f"/api/totals/id{mark[:16]}", {"windowSeconds": 30 * 86_400})
    assert recorded(admin) == 371


def test_a_new_total_counts_more_calls_than_it_reads_at_once(admin, user, series, tables, mark):
    copy = """insert into calls select (json_populate_record(calls, json_build_object('id', id || n,
        'position', n, 'settled_at', now() - interval '1 hour' - n * interval '1 second'))).*
        from calls, generate_series(1, 4999) n where run_id = $1"""
    tables.rows(copy, ask(user, pay(0.01))["id"])

    admin.patch(f"/api/totals/id{mark[:16]}", {"per": []})

    assert recorded(admin) == 50


def test_entries_leave_the_window_and_then_the_table(admin, user, series, tables, serve, mark):
    def prune():
        async def run():
            database = Database(Postgres(serve.data_dir).url_while_another_runs_it())
            await entries.prune(database)
            await database.close()

        asyncio.run(run())
        kept = tables.rows("select amount from total_entries where series = $1 order by at", series)
        return [amount for (amount,) in kept]

    earlier = "update total_entries set at = at - make_interval(hours => $2) where series = $1"
    for amount, hours in ((100, 24 * 8), (200, 2), (50, 23)):
        ask(user, pay(amount))
        tables.rows(earlier, series, hours)

    assert recorded(admin) == 50
    assert prune() == [200, 50]
    assert [outcome(user, pay(amount)) for amount in (451, 450)] == ["denied", "ok"]
    admin.delete("/api/policies/rule")
    admin.delete(f"/api/totals/id{mark[:16]}")
    assert prune() == []
