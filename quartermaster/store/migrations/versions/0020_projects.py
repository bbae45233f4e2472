"""Projects and their members."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    for name in ("is_project", "projects_only"):
        op.add_column(
            "accounts", sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())
        )
    op.add_column("accounts", sa.Column("default_project", sa.Text))
    op.add_column("audit_events", sa.Column("project", sa.Text, nullable=False, server_default=""))
    op.add_column("browser_keys", sa.Column("project", sa.Text))
    op.create_table(
        "memberships",
        sa.Column("project", sa.Text, sa.ForeignKey("accounts.name"), primary_key=True),
        sa.Column("member", sa.Text, sa.ForeignKey("accounts.name"), primary_key=True),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Index("memberships_by_member", "member"),
    )
    op.create_table(
        "member_subscriptions",
        sa.Column(
            "subscription",
            sa.Text,
            sa.ForeignKey("subscriptions.key", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("member", sa.Text, sa.ForeignKey("accounts.name"), nullable=False),
    )
