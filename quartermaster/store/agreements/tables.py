"""The tables of agreements, apart from their repository because most others join them."""

import sqlalchemy as sa

from quartermaster.store.tables import UtcTime, metadata

agreements = sa.Table(
    "agreements",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("tenant", sa.Text, sa.ForeignKey("accounts.name"), nullable=False),
    sa.Column("agreement_id", sa.Text, nullable=False),
    sa.Column("offer_digest", sa.Text, nullable=False),
    sa.Column("name", sa.Text),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("pools", sa.JSON, nullable=False),
    sa.Column("start_time", UtcTime, nullable=False),
    sa.Column("end_time", UtcTime),
    sa.Column("created_at", UtcTime, nullable=False),
    sa.Column("expiration_time", UtcTime),
    sa.Column("termination_time", UtcTime),
    sa.Column("ended_at", UtcTime),
    sa.Column("end_reason", sa.Text),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("changed_at", UtcTime),
    sa.Column("acceptance", sa.Text),
    sa.Column("on_behalf_of", sa.Text),
    sa.Column("terms", sa.Text, nullable=False),
    sa.Column("preemptible", sa.Boolean, nullable=False, server_default=sa.false()),
    # While a part follows its usage: when the site last compared them, or the terms were agreed,
    sa.Column("followed_at", UtcTime),
    # and what then kept it from following.
    sa.Column("not_followed", sa.Text),
    # The state in which it first ended, which a later Destroy leaves as it is.
    sa.Column("ended_as", sa.Text),
    sa.UniqueConstraint("tenant", "agreement_id", name="one_agreement_for_each_id"),
    # With all that a quota's check reads of an unchanged agreement.
    sa.Index(
        "agreements_by_tenant", "tenant", "termination_time", "ended_at", "state", "version", "key"
    ),
    sa.Index("agreements_by_ending", "tenant", "ended_at", "key"),
    sa.Index("agreements_by_termination_time", "termination_time"),
)

# The versions of an agreement that a change has replaced.
versions = sa.Table(
    "agreement_versions",
    metadata,
    sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("since", UtcTime, nullable=False),
    sa.Column("expiration_time", UtcTime),
    sa.Column("terms", sa.Text, nullable=False),
)
