"""Keep a decision's facts"""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.add_column("audit_arguments", sa.Column("facts", sa.JSON(none_as_null=True), nullable=True))
