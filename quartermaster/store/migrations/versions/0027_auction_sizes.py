"""The sizes that each auction has had."""

import sqlalchemy as sa
from alembic import op

revision = "0027"
down_revision = "0026"


def upgrade() -> None:
    op.create_table(
        "auction_sizes",
        sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), primary_key=True),
        sa.Column("since", sa.DateTime, primary_key=True),
        sa.Column("size", sa.Double, nullable=False),
    )
