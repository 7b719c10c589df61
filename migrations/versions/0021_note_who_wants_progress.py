"""Note which calls' clients want the tool's progress"""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.add_column(
        "runs", sa.Column("wants_progress", sa.Boolean(), nullable=False, server_default="false")
    )
    op.alter_column("runs", "wants_progress", server_default=None)
