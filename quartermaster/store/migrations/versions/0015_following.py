"""When the site last compared an agreement with the usage that it follows, and the outcome."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("agreements", sa.Column("followed_at", sa.DateTime))
    op.add_column("agreements", sa.Column("not_followed", sa.Text))
