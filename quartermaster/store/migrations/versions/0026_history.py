"""How each agreement first ended, an index for a tenant's history, and notices of idleness."""

import sqlalchemy as sa
from alembic import op

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    op.add_column("agreements", sa.Column("ended_as", sa.Text))
    op.execute("UPDATE agreements SET ended_as = state WHERE ended_at IS NOT NULL")
    # A Destroy overwrote the state, but the audit log keeps these events.
    for action, state in (("agreement.terminate", "Terminated"), ("agreement.reject", "Rejected")):
        op.execute(
            sa.text(
                "UPDATE agreements SET ended_as = :state WHERE state = 'Destroyed' "
                "AND key IN (SELECT subject FROM audit_events WHERE action = :action)"
            ).bindparams(action=action, state=state)
        )
    op.create_index("agreements_by_ending", "agreements", ["tenant", "ended_at", "key"])
    op.create_table(
        "idle_notices",
        sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), primary_key=True),
        sa.Column("pool", sa.Text, primary_key=True),
        sa.Column("given_at", sa.DateTime, nullable=False),
        sa.Column("release_at", sa.DateTime, nullable=False),
    )
