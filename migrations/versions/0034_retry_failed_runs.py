"""Link a retry to the failed runs whose work it continues"""

import sqlalchemy as sa
from alembic import op

revision = "0034"
down_revision = "0033"


def upgrade() -> None:
    op.add_column(
        "runs", sa.Column("retried", sa.ARRAY(sa.Text()), nullable=False, server_default="{}")
    )
    op.add_column("runs", sa.Column("retried_as", sa.Text(), nullable=True))
    op.add_column("runs", sa.Column("usage_before", sa.JSON(), nullable=False, server_default="[]"))
    op.alter_column("runs", "retried", server_default=None)
    op.alter_column("runs", "usage_before", server_default=None)
