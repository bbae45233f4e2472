"""The members for whom a project's allotment is provided."""

import sqlalchemy as sa
from alembic import op

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    op.add_column("allotments", sa.Column("members", sa.JSON))
    op.add_column(
        "allotments",
        sa.Column("members_changed", sa.Boolean, nullable=False, server_default=sa.false()),
    )
