"""An index for the events of one agreement."""

from alembic import op

revision = "0028"
down_revision = "0027"


def upgrade() -> None:
    op.create_index("audit_events_by_subject", "audit_events", ["subject"])
