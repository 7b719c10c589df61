"""Record the agents to which a run handed its conversation"""

import sqlalchemy as sa
from alembic import op

revision = "0039"
down_revision = "0038"


def upgrade() -> None:
    op.add_column("runs", sa.Column("handed_to", sa.ARRAY(sa.Text()), nullable=True))
