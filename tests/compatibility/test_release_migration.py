"""Stored releases and evaluations get their true state."""

import pytest

from tests.compatibility.test_agent_migration import old, upgrade

__all__ = ["old"]


@pytest.mark.parametrize(
    ("history", "status"), [([1, 2, 1], "rolled_back"), ([1, 2, 1, 2], "promoted")]
)
async def test_stored_rollbacks_and_baselines_are_marked(old, history, status):
    url, database = old
    id = await database.fetchval("select release_id from evaluations where release_id is not null")
    entries = [
        {"version": n, "timestamp": "2026-01-01T00:00:00Z", "deployer": "admin"} for n in history
    ]
    agent = await database.fetchval(
        """update releases set status = 'promoted', from_version = 1, version = 2
        where id = $1 returning agent_id""",
        id,
    )
    await database.execute("update agents set history = $1 where id = $2", entries, agent)
    baseline = await database.fetchval("select id from evaluations where release_id = $1", id)
    await database.execute(
        """update evaluations set agent_version = case when id = $1 then 1 else 2 end
        where release_id = $2""",
        baseline,
        id,
    )

    await upgrade(url)

    assert await database.fetchval("select status from releases where id = $1", id) == status
    marked = "select array_agg(id) from evaluations where is_baseline and release_id = $1"
    assert await database.fetchval(marked, id) == [baseline]
