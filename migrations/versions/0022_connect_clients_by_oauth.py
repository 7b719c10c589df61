"""Connect MCP clients by OAuth"""

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    op.add_column("agent_keys", sa.Column("client", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("agent_keys", sa.Column("refreshed_at", sa.DateTime(timezone=True)))
    op.create_table(
        "client_tokens",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("key_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("used_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("digest"),
        sa.ForeignKeyConstraint(
            ["key_id"], ["agent_keys.id"], ondelete="CASCADE", deferrable=True, initially="DEFERRED"
        ),
    )
    op.create_index(None, "client_tokens", ["key_id"])
    op.create_table(
        "allowed_clients",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("used_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
