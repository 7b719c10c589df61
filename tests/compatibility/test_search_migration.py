"""The surfaces that 0.1.0 stored can be searched after the upgrade."""

from orchestrator.domain import search
from tests.compatibility.test_agent_migration import old, upgrade

__all__ = ["old"]


async def test_stored_surfaces_are_indexed_even_if_they_hold_nul(old):
    url, database = old
    id, card = await database.fetchrow(
        "select id, card from surfaces where status = 'pending' and kind = 'tool_approval'"
    )
    card["arguments"] = {"to": "Zoë\0Müller"}
    await database.execute("update surfaces set card = $2 where id = $1", id, card)

    await upgrade(url)

    found = "select id, tool_name from surfaces where search_keys @> $1 and search_text ~ 'zoë'"
    rows = await database.fetch(found, search.trigrams("default", ["müller"]))
    assert [tuple(row) for row in rows] == [(id, card["name"])]
    assert await database.fetchval("select count(*) from surfaces where search_text = ''") == 0
