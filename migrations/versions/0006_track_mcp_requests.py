"""Track the requests behind calls through /mcp"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("outside_calls", sa.Column("read_only", sa.Boolean()))
    op.add_column("outside_calls", sa.Column("made_at", sa.DateTime(timezone=True)))
    op.execute("""
        update outside_calls set
            made_at = runs.created_at,
            read_only = exists (select from calls where run_id = runs.id and calls.read_only)
        from runs where runs.id = outside_calls.run_id
    """)
    op.alter_column("outside_calls", "read_only", nullable=False)
    op.alter_column("outside_calls", "made_at", nullable=False)
    op.create_index(
        op.f("outside_calls_caller_id_made_at_idx"), "outside_calls", ["caller_id", "made_at"]
    )
    op.create_table(
        "outside_requests",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("cancel_key", sa.Text(), nullable=False),
        sa.Column("state", sa.String(32), nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["runs.id"],
            name=op.f("outside_requests_run_id_fkey"),
            ondelete="CASCADE",
            initially="DEFERRED",
            deferrable=True,
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("outside_requests_pkey")),
    )
    op.create_index(op.f("outside_requests_run_id_idx"), "outside_requests", ["run_id"])
    op.create_index(op.f("outside_requests_cancel_key_idx"), "outside_requests", ["cancel_key"])
