"""Tell people of surfaces through channels"""

import sqlalchemy as sa
from alembic import op

revision = "0026"
down_revision = "0025"


def _enum(name: str, *values: str) -> sa.Enum:
    return sa.Enum(*values, name=name, native_enum=False, length=32)


def upgrade() -> None:
    deliveries = "webhook_deliveries"
    op.alter_column(deliveries, "webhook_id", nullable=True)
    op.add_column(deliveries, sa.Column("channel", sa.Text(), nullable=True))
    op.add_column(deliveries, sa.Column("recipient", sa.Text(), nullable=True))
    op.create_index(None, deliveries, ["channel", "seq"])
    op.create_index(None, deliveries, ["channel", "recipient", "seq"])
    pending = "next_attempt_at is not null"
    op.create_index(None, deliveries, ["channel", "next_attempt_at"], postgresql_where=pending)

    reason = _enum("reason", "opened", "escalated", "reminder", "changed")
    op.create_table(
        "planned_messages",
        sa.Column("surface_id", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("recipient", sa.Text(), nullable=False),
        sa.Column("reason", reason, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("surface_id", "channel", "recipient", "reason"),
        sa.ForeignKeyConstraint(
            ["surface_id"],
            ["surfaces.id"],
            ondelete="CASCADE",
            deferrable=True,
            initially="DEFERRED",
        ),
    )
    for columns in (["channel", "due_at"], ["channel", "recipient", "seq"]):
        op.create_index(None, "planned_messages", columns, postgresql_where="due_at is not null")
