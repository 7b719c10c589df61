"""Keep what a program declared"""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.add_column("tools", sa.Column("declared", sa.JSON(), nullable=True))
