"""Add the push configurations of A2A tasks"""

import sqlalchemy as sa
from alembic import op

revision = "0038"
down_revision = "0037"


def upgrade() -> None:
    op.create_table(
        "push_configs",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("secrets", sa.LargeBinary(), nullable=True),
        sa.Column("seen", sa.Text(), nullable=True),
        sa.Column("told", sa.Text(), nullable=True),
        sa.Column("delivery_id", sa.Text(), nullable=True),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], ondelete="CASCADE", initially="DEFERRED", deferrable=True
        ),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("run_id", "id"),
    )
    op.create_index(
        "push_configs_run_id_idx", "push_configs", ["run_id"], postgresql_where="ended_at is null"
    )
    op.create_index(
        "push_configs_ended_at_idx",
        "push_configs",
        ["ended_at"],
        postgresql_where="ended_at is not null",
    )
