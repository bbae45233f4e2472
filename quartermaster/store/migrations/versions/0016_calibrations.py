"""Each pool's calibration, and which ledger entries it covers."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.create_table(
        "calibrations",
        sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), primary_key=True),
        sa.Column("document", sa.Text),
    )
    op.add_column(
        "ledger_entries",
        sa.Column("calibrated", sa.Boolean, nullable=False, server_default=sa.false()),
    )
