"""The health of each enforced pool's nodes."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.create_table(
        "node_health",
        sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), primary_key=True),
        sa.Column("health", sa.Text, nullable=False),
    )
