"""No server writes to a database that a newer release has migrated."""

import pytest
from sqlalchemy import NullPool, create_engine, exc, text

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.certificates import CertificateId, as_pem, ids_of
from quartermaster.model.errors import Unavailable
from quartermaster.services.accounts.management import add_account
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.queries import history
from quartermaster.services.site import Site
from quartermaster.store import schema
from quartermaster.store.database import Database
from quartermaster.store.tables import metadata
from tests.support import PASSWORD, Clock
from tests.support.parts import ALICE, once
from tests.support.signing import signer

NOW = Clock().now


def test_a_server_of_format_0010_can_write_nothing_after_a_migration(empty_url):
    insert = text("INSERT INTO settings VALUES ('note', '')")
    # Such a server never looks at the schema again, and is a plain connection like this.
    with create_engine(empty_url, poolclass=NullPool).connect() as old:
        schema.migrate(old, "0010")
        old.execute(insert)
        old.commit()
        with Site.open(empty_url) as site:
            add_account(site, "alice", PASSWORD)
        deletes = [table.delete() for table in metadata.sorted_tables]
        for statement in (insert, text("UPDATE accounts SET name = 'bob'"), *deletes):
            with pytest.raises(exc.DBAPIError, match="migrated"):
                old.execute(statement)
            old.rollback()


def test_a_certificate_of_format_0010_is_found_by_each_of_its_ids(empty_url):
    certificate = signer("alice").certificate
    ids = ids_of(certificate)
    with create_engine(empty_url, poolclass=NullPool).connect() as old:
        schema.migrate(old, "0010")
        old.execute(
            text("INSERT INTO accounts (name, role, disabled) VALUES ('a', 'tenant', false)")
        )
        old.execute(
            text("INSERT INTO certificates VALUES (:fingerprint, :serial, 'a', :pem)"),
            {**ids, "pem": as_pem(certificate)},
        )
        old.commit()
    with Site.open(empty_url) as site, site.reading() as records:
        for id in ids.items():
            ((account, found),) = records.accounts.certificates(CertificateId(*id))
            assert (account.name, found) == ("a", certificate)


def test_a_server_of_this_release_writes_nothing_after_a_later_migration(site):
    with site.writing() as records:
        records.connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
        records.commit()
    with pytest.raises(Unavailable, match="newer release"):
        create_agreement(site, ALICE, Offer((once(1),)), NOW)
    with pytest.raises(Unavailable, match="newer release"):
        add_account(site, "carol", PASSWORD)
    assert history(site, NOW) == []


def test_a_migration_waits_for_a_write_that_has_begun(site, site_url, monkeypatch):
    with site.writing(), monkeypatch.context() as patch:
        patch.setattr(schema, "is_current", lambda _: False)
        with pytest.raises(Unavailable):
            Database(site_url, wait_seconds=0.2)
