"""People's contacts, and the outbox of their notices."""

import sqlalchemy as sa
from alembic import op

revision = "0024"
down_revision = "0023"


def upgrade() -> None:
    op.create_table(
        "contacts",
        sa.Column("person", sa.Text, sa.ForeignKey("accounts.name"), primary_key=True),
        sa.Column("address", sa.Text),
        sa.Column("address_is_chosen", sa.Boolean, nullable=False),
        sa.Column("channel", sa.Text),
        sa.Column("timezone", sa.Text),
        sa.Column("kinds_off", sa.JSON, nullable=False),
    )
    op.create_table(
        "outbox_personal",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("route", sa.Text, nullable=False),
        sa.Column("person", sa.Text, nullable=False),
        sa.Column("queued_at", sa.DateTime, nullable=False),
        sa.Column("due_at", sa.DateTime, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("sent_at", sa.DateTime),
        sa.Column("document", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("personal_by_reader", "outbox_personal", ["route", "person"])
    op.create_table(
        "notice_occasions",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("told_at", sa.DateTime, nullable=False),
    )
