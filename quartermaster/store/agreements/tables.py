"""The tables of agreements, apart from their repository because most others join them."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
    false,
)

from quartermaster.store.tables import UtcTime, metadata

agreements = Table(
    "agreements",
    metadata,
    Column("key", Text, primary_key=True),
    Column("tenant", Text, ForeignKey("accounts.name"), nullable=False),
    Column("agreement_id", Text, nullable=False),
    Column("offer_digest", Text, nullable=False),
    Column("name", Text),
    Column("state", Text, nullable=False),
    Column("pools", JSON, nullable=False),
    Column("start_time", UtcTime, nullable=False),
    Column("end_time", UtcTime),
    Column("created_at", UtcTime, nullable=False),
    Column("expiration_time", UtcTime),
    Column("termination_time", UtcTime),
    Column("ended_at", UtcTime),
    Column("end_reason", Text),
    Column("version", Integer, nullable=False),
    Column("changed_at", UtcTime),
    Column("acceptance", Text),
    Column("on_behalf_of", Text),
    Column("terms", Text, nullable=False),
    Column("preemptible", Boolean, nullable=False, server_default=false()),
    UniqueConstraint("tenant", "agreement_id", name="one_agreement_for_each_id"),
    Index("agreements_by_tenant", "tenant", "termination_time"),
    Index("agreements_by_termination_time", "termination_time"),
)

# The versions of an agreement that a change has replaced.
versions = Table(
    "agreement_versions",
    metadata,
    Column("agreement", Text, ForeignKey("agreements.key"), primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("since", UtcTime, nullable=False),
    Column("expiration_time", UtcTime),
    Column("terms", Text, nullable=False),
)
