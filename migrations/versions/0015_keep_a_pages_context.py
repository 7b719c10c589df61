"""Keep a page's context with its run"""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("turns", sa.Column("page", sa.JSON(), nullable=True))
