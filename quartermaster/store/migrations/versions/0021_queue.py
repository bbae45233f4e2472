"""The queue of requests that wait for room."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.create_table(
        "queued_requests",
        sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), primary_key=True),
        sa.Column("position", sa.BigInteger),
        sa.Column("offer", sa.Text, nullable=False),
        sa.Column("pools", sa.JSON, nullable=False),
        sa.Column("tried_at", sa.DateTime),
        sa.Column("stamp", sa.BigInteger),
        sa.Column("obstacle", sa.Text, nullable=False),
    )
    op.create_index("queue_by_position", "queued_requests", ["position"])
