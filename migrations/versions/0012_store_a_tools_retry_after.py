"""Store a tool's Retry-After"""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("calls", sa.Column("retry_at", sa.DateTime(timezone=True), nullable=True))
