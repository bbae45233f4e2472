"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "accounts",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("password_hash", sa.Text, nullable=False),
    )
    op.create_table(
        "pools",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("definition", sa.Text, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("removed", sa.Boolean, nullable=False),
    )
    op.create_table(
        "agreements",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("tenant", sa.Text, sa.ForeignKey("accounts.name"), nullable=False),
        sa.Column("agreement_id", sa.Text, nullable=False),
        sa.Column("offer_digest", sa.Text, nullable=False),
        sa.Column("name", sa.Text),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("pools", sa.JSON, nullable=False),
        sa.Column("start_time", sa.DateTime, nullable=False),
        sa.Column("end_time", sa.DateTime),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("expiration_time", sa.DateTime),
        sa.Column("termination_time", sa.DateTime),
        sa.Column("ended_at", sa.DateTime),
        sa.Column("end_reason", sa.Text),
        sa.Column("parts", sa.Text, nullable=False),
        sa.UniqueConstraint("tenant", "agreement_id", name="one_agreement_for_each_id"),
    )
    op.create_table(
        "ledger_entries",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("expires_at", sa.DateTime),
        sa.Column("part", sa.Text, nullable=False),
        sa.Index("entries_by_expiry", "pool", "expires_at"),
        sa.Index("entries_by_owner", "owner"),
    )
    op.create_table(
        "ledger_changes",
        sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), primary_key=True),
        sa.Column("version", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("entry_id", sa.BigInteger, nullable=False),
    )
