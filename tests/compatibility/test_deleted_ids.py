"""A user who was deleted before an upgrade leaves nothing to a newcomer after it."""

import json
from datetime import date

from orchestrator_cli.embedded import embedded_servers
from tests.compatibility import stored
from tests.operations.retention.conftest import Tables
from tests.support.stack import connected

DELETION = {"resource": "users", "id": "requester", "action": "deleted", "spec": {"note": "\0"}}


def test_what_a_user_deleted_under_the_first_release_left_is_detached(tmp_path):
    stored.load(stored.RELEASES[0], tmp_path / "data")
    with embedded_servers(tmp_path / "data", postgres=True, temporal=False) as servers:
        tables = Tables(servers.database_url)
        tables.rows("delete from users where id = 'requester'")
        tables.rows(
            """insert into audit_events (id, tenant_id, type, actor, at, data)
            values ('deletion', 'default', 'config:change', 'admin', now(), $1)""",
            json.dumps(DELETION),
        )
        tables.rows("update runs set owner_id = 'shop', user_id = 'al' where session_id = 'talk'")
        tables.rows(
            "insert into daily_totals values ('default', 'user:al', $1, '', '', 7, 0, 7, 0, 0)",
            date(2020, 1, 1),
        )

    with stored.serving(tmp_path / "data") as serve, connected(serve.url, stored.TOKEN) as admin:
        newcomer = admin.user("requester")

        for path in ("runs", "sessions", "memory", "surfaces"):
            assert newcomer.items(f"/api/{path}") == [], path
        (memory,) = admin.items("/api/memory")
        assert memory["ownerId"].startswith("deleted:requester:")
        spent = admin.get("/api/usage", userId="al", accountId="shop", to="2020-01-01")
        assert spent["total"]["totalTokens"] == 7
