"""The cache of configuration rows shows what each transaction sees, and reads only changes."""

from sqlalchemy import update

from orchestrator.infra.db.database import Database
from orchestrator.infra.resources.row_cache import RowCache
from orchestrator.registry.tools.tables import Tool
from tests.governance.budgets.test_budgets import database_url


async def test_it_follows_changes_deletions_and_rollbacks(serve, admin):
    tenant, cache = admin.get("/api/me")["tenantId"], RowCache()
    database = Database(database_url(serve))
    admin.tool("pay")
    admin.tool("echo")

    async def tools(tx=None):
        async with database.reading() as reader:
            (rows,) = await cache.read(tx or reader, tenant, Tool)
        return {row.id: row for row in rows}

    try:
        before = await tools()
        admin.patch("/api/tools/pay", {"description": "Pays."})
        after = await tools()
        assert list(after) == ["pay", "echo"]
        assert after["pay"].spec.description == "Pays."
        assert after["echo"] is before["echo"]

        async with database.transaction() as tx:
            for owner in ("first", "second"):
                await tx.execute(update(Tool).filter_by(tenant_id=tenant).values(owner_id=owner))
                assert (await tools(tx))["pay"].owner_id == owner
                assert (await tools())["pay"].owner_id == before["pay"].owner_id
            await tx.rollback()

        admin.delete("/api/tools/echo")
        assert list(await tools()) == ["pay"]
    finally:
        await database.close()


def test_a_policy_is_checked_against_the_schema_that_its_tool_has_by_then(admin):
    def schema(kind):
        return {"type": "object", "properties": {"amount": {"type": kind}}}

    rule = 'forbid (principal, action in Action::"execute", resource) when { %s };'
    admin.tool("pay", inputSchema=schema("integer"))
    admin.policy(rule % "context.args.amount > 100")
    admin.patch("/api/tools/pay", {"inputSchema": schema("string")}, expect=422)
    admin.policy(rule % "context.args.amount > 200", name="second")

    admin.delete("/api/policies/rule")
    admin.delete("/api/policies/second")
    admin.patch("/api/tools/pay", {"inputSchema": schema("string")})

    body = {"name": "third", "cedar": rule % "context.args.amount > 100"}
    assert admin.post("/api/policies", body, expect=422)["code"] == "invalid_policy"
