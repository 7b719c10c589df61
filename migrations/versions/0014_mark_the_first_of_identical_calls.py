"""Mark the first of identical calls through /mcp"""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column(
        "outside_calls",
        sa.Column("is_first", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    op.alter_column("outside_calls", "is_first", server_default=None)
    op.create_index(
        "outside_calls_first_idx",
        "outside_calls",
        ["request_digest"],
        unique=True,
        postgresql_where="is_first and not delivered and request_digest <> ''",
    )
