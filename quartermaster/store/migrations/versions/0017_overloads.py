"""The changes of capacity whose overload is still to be resolved."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.create_table(
        "overloads",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), nullable=False),
        sa.Column("cause", sa.Text, nullable=False),
        sa.Column("start", sa.DateTime, nullable=False),
        sa.Column("end", sa.DateTime),
        sa.Column("share", sa.Double, nullable=False),
    )
