"""Measured usage, packed days of usage, and what a replay has found.

The samples that are already stored stay where they are, and count as their tenants' reports.
"""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column(
        "lapses", sa.Column("replayed", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.create_table(
        "usage_readings",
        sa.Column("series", sa.Integer, sa.ForeignKey("usage_series.id"), primary_key=True),
        sa.Column("instant", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("used", sa.Double, nullable=False),
        sa.Column("waiting", sa.Double, nullable=False),
    )
    op.create_table(
        "usage_days",
        sa.Column("series", sa.Integer, sa.ForeignKey("usage_series.id"), primary_key=True),
        sa.Column("day", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("source", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("latest", sa.BigInteger, nullable=False),
        sa.Column("is_final", sa.Boolean, nullable=False),
        sa.Column("steps", sa.LargeBinary, nullable=False),
        sa.Index("usage_days_to_average", "is_final", "day"),
    )
    op.create_table(
        "replayed_best_effort",
        sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), primary_key=True),
        sa.Column("part", sa.Text, primary_key=True),
        sa.Column("start", sa.DateTime, primary_key=True),
        sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), nullable=False),
        sa.Column("unit_hours", sa.Double, nullable=False),
        sa.Column("price", sa.Text),
    )
