"""A call that was edited before the upgrade gets its original arguments back."""

from tests.compatibility.test_agent_migration import old, upgrade

__all__ = ["old"]


async def test_the_card_after_an_edit_gets_the_original_arguments(old):
    url, database = old
    await upgrade(url, "0027")
    first = await database.fetchrow("select * from surfaces where kind = 'tool_approval'")
    columns = ", ".join(name for name in dict(first) if name not in ("id", "seq", "card"))
    edited = first["card"] | {"arguments": {"amount": 1}}
    await database.execute(
        f"insert into surfaces (id, card, {columns}) select 'next', $2, {columns} from surfaces "
        "where id = $1",
        first["id"],
        edited,
    )
    await database.execute("update surfaces set choice = 'edited' where id = $1", first["id"])
    await database.execute("insert into call_edits values ($1, 'admin', '{}')", first["call_id"])

    await upgrade(url)

    original = first["card"]["arguments"]
    card = await database.fetchval("select card from surfaces where id = 'next'")
    assert card == edited | {"originalArguments": original}
    assert await database.fetchval("select original_arguments from call_edits") == original
