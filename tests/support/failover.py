"""PostgreSQL as it looks to its clients during a failover."""

import asyncio
from contextlib import contextmanager

import asyncpg

_SETTING = "default_transaction_read_only"


@contextmanager
def read_only(url):
    """Every session is read-only meanwhile. Those opened meanwhile stay so, as on a standby."""
    _execute(
        url,
        f"alter database postgres set {_SETTING} = on",
        f"alter system set {_SETTING} = on",
        "select pg_reload_conf()",
    )
    try:
        yield
    finally:
        _execute(
            url,
            f"alter system reset {_SETTING}",
            "select pg_reload_conf()",
            f"alter database postgres reset {_SETTING}",
        )


def _execute(url, *statements):
    async def execute():
        connection = await asyncpg.connect(url, server_settings={_SETTING: "off"})
        try:
            for statement in statements:
                await connection.execute(statement)
        finally:
            await connection.close()

    asyncio.run(execute())
