"""Record when a tool was defined"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    # Null for stored tools, so that the approvals which wait for them stay valid.
    op.add_column("tools", sa.Column("defined_at", sa.DateTime(timezone=True), nullable=True))
