"""Search surfaces, and list a person's votes"""

import json

import sqlalchemy as sa
from alembic import op

from orchestrator.domain.search import searchable

revision = "0025"
down_revision = "0024"

_BATCH = sa.text(
    "select id, tenant_id, user_id, card::text, question::text from surfaces "
    "where id > :after order by id limit 200"
)
_FILL = sa.text(
    "update surfaces set tool_name = :tool, search_text = :text, search_keys = :keys where id = :id"
)


def upgrade() -> None:
    op.add_column("surfaces", sa.Column("tool_name", sa.Text(), nullable=True))
    for name, of, empty in (
        ("search_text", sa.Text(), ""),
        ("search_keys", sa.ARRAY(sa.Integer()), "{}"),
    ):
        op.add_column("surfaces", sa.Column(name, of, nullable=False, server_default=empty))
        op.alter_column("surfaces", name, server_default=None)
    _fill(op.get_bind())
    short_backlog = {"gin_pending_list_limit": 64}
    op.create_index(
        None, "surfaces", ["search_keys"], postgresql_using="gin", postgresql_with=short_backlog
    )
    op.create_index(
        None,
        "surfaces",
        ["asked"],
        postgresql_using="gin",
        postgresql_with=short_backlog,
        postgresql_where="status = 'pending'",
    )
    op.create_index(None, "votes", ["user_id", "at"])


def _fill(connection: sa.Connection) -> None:
    """Reads the JSON here, because PostgreSQL's operators refuse a document that holds NUL."""
    # No index can be made on a table whose deferred checks have yet to run.
    connection.execute(sa.text("set constraints all immediate"))
    after = ""
    while rows := connection.execute(_BATCH, {"after": after}).all():
        filled = []
        for id, tenant_id, user_id, card_json, question_json in rows:
            card, question = (json.loads(each or "{}") for each in (card_json, question_json))
            tool = card.get("name") or None
            shown = [user_id, tool, card.get("arguments"), question.get("prompt")]
            text, keys = searchable(tenant_id, shown)
            filled.append({"id": id, "tool": tool, "text": text, "keys": keys})
        connection.execute(_FILL, filled)
        after = rows[-1].id
    connection.execute(sa.text("set constraints all deferred"))
