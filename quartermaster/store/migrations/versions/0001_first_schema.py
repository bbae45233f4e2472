"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "accounts",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("disabled", sa.Boolean, nullable=False),
        sa.Column("password_hash", sa.Text),
        sa.Column("old_hash", sa.Text),
        sa.Column("old_hash_until", sa.DateTime),
    )
    op.create_table(
        "certificates",
        sa.Column("fingerprint", sa.Text, primary_key=True),
        sa.Column("serial", sa.Text, nullable=False),
        sa.Column("account", sa.Text, sa.ForeignKey("accounts.name"), nullable=False),
        sa.Column("pem", sa.Text, nullable=False),
        sa.Index("certificates_by_serial", "serial"),
    )
    op.create_table(
        "site_keys",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("certificate", sa.Text, nullable=False),
        sa.Column("private_key", sa.Text),
    )
    op.create_table(
        "seen_requests",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("expires_at", sa.DateTime, nullable=False),
        sa.Index("seen_requests_by_expiry", "expires_at"),
    )
    op.create_table(
        "audit_events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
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
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("changed_at", sa.DateTime),
        sa.Column("acceptance", sa.Text),
        sa.Column("on_behalf_of", sa.Text),
        sa.Column("terms", sa.Text, nullable=False),
        sa.UniqueConstraint("tenant", "agreement_id", name="one_agreement_for_each_id"),
    )
    op.create_table(
        "ledger_entries",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("slot", sa.Text),
        sa.Column("expires_at", sa.DateTime),
        sa.Column("part", sa.Text, nullable=False),
        sa.Index("entries_by_expiry", "pool", "expires_at"),
        sa.Index("entries_by_owner", "owner"),
        sa.Index("entries_by_slot", "slot"),
    )
    op.create_table(
        "ledger_changes",
        sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), primary_key=True),
        sa.Column("version", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("entry_id", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "agreement_versions",
        sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("since", sa.DateTime, nullable=False),
        sa.Column("expiration_time", sa.DateTime),
        sa.Column("terms", sa.Text, nullable=False),
    )
    op.create_table(
        "negotiations",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("tenant", sa.Text, sa.ForeignKey("accounts.name"), nullable=False),
        sa.Column("expires_at", sa.DateTime, nullable=False),
        sa.Column("agreement", sa.Text),
        sa.Column("rounds", sa.Integer, nullable=False),
        sa.Column("committed", sa.Text),
        sa.Column("commit_id", sa.Text),
        sa.Index("negotiations_by_tenant", "tenant", "expires_at"),
    )
    op.create_table(
        "proposals",
        sa.Column("negotiation", sa.Text, sa.ForeignKey("negotiations.key"), primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("round", sa.Integer, nullable=False),
        sa.Column("place", sa.Integer, nullable=False),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("made_at", sa.BigInteger, nullable=False),
        sa.Column("held_until", sa.BigInteger),
        sa.Column("document", sa.Text, nullable=False),
        sa.Index("proposals_by_hold", "tenant", "held_until", "made_at"),
    )
    op.create_table(
        "settings",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("document", sa.Text, nullable=False),
    )
    op.create_table(
        "outbox",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("due_at", sa.DateTime, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
        sa.Index("outbox_by_due_time", "due_at"),
    )
    op.create_table(
        "ledger_snapshots",
        sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), primary_key=True),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "usage_series",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), nullable=False),
        sa.Column("part", sa.Text, nullable=False),
        sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), nullable=False),
        sa.Column("latest", sa.BigInteger, nullable=False),
        sa.UniqueConstraint("agreement", "part", "pool", name="one_series_for_each_part"),
        sa.Index("series_by_latest", "pool", "latest"),
    )
    op.create_table(
        "usage_samples",
        sa.Column("series", sa.Integer, sa.ForeignKey("usage_series.id"), primary_key=True),
        sa.Column("instant", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("amount", sa.Double, nullable=False),
    )
