"""An index that alone tells which agreements under a quota have changed."""

from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.drop_index("agreements_by_tenant", "agreements")
    columns = ["tenant", "termination_time", "ended_at", "state", "version", "key"]
    op.create_index("agreements_by_tenant", "agreements", columns)
