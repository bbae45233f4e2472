"""Burst allowances, best effort, measured time, and the cause of a lapse."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("lapses", sa.Column("cause", sa.Text, nullable=False, server_default="back_end"))
    op.add_column(
        "allotments", sa.Column("burst_limit", sa.Double, nullable=False, server_default="0")
    )
    op.create_table(
        "pool_bursts",
        sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
    )
    op.create_table(
        "burst_states",
        sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), primary_key=True),
        sa.Column("part", sa.Text, primary_key=True),
        sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), primary_key=True),
        sa.Column("document", sa.Text, nullable=False),
        sa.Index("burst_states_by_pool", "pool"),
    )
    op.create_table(
        "measured_spans",
        sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), primary_key=True),
        sa.Column("start", sa.DateTime, primary_key=True),
        sa.Column("end", sa.DateTime, nullable=False),
    )
    op.create_table(
        "best_effort",
        sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), primary_key=True),
        sa.Column("part", sa.Text, primary_key=True),
        sa.Column("start", sa.DateTime, primary_key=True),
        sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), nullable=False),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("end", sa.DateTime, nullable=False),
        sa.Column("unit_hours", sa.Double, nullable=False),
        sa.Column("price", sa.Text),
        sa.Column("currency", sa.Text),
        sa.Index("best_effort_by_end", "pool", "end"),
    )
