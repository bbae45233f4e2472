"""No database or backup holds a usable private key, and no upgrade loses it."""

import shutil
from datetime import timedelta
from functools import partial
from pathlib import Path

import pytest
from sqlalchemy import NullPool, create_engine

from quartermaster.model.certificates import Signer, as_pem
from quartermaster.model.errors import InvalidSite, Unavailable
from quartermaster.services.accounts.signing_keys import (
    key_file_path,
    key_file_problem,
    rotate_key,
    site_certificates,
    site_signer,
)
from quartermaster.services.admin.backups import back_up, restore
from quartermaster.services.site import Site
from quartermaster.store import schema
from quartermaster.store.accounts.signing_keys import site_keys
from quartermaster.store.database import Database, sqlite_url
from tests.support import Clock

NOW = Clock().now


@pytest.fixture(autouse=True)
def _new_host(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture(scope="module")
def signer():
    return Signer.self_signed("Site", NOW, timedelta(days=9))


@pytest.fixture
def earlier(empty_url, signer):
    """A connection to a database of format 0010, which holds its key as plain text."""
    row = {"certificate": as_pem(signer.certificate), "private_key": signer.key_pem()}
    with create_engine(empty_url, poolclass=NullPool).connect() as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            connection.exec_driver_sql("PRAGMA secure_delete=OFF")
        schema.migrate(connection, "0010")
        # Rotation has left copies in free pages.
        connection.execute(site_keys.insert(), [row] * 9)
        connection.execute(site_keys.delete())
        connection.execute(site_keys.insert(), row)
        connection.commit()
        yield connection


def holding(signer, files):
    lines = [line.encode() for line in signer.key_pem().splitlines()[12:-2]]
    return [file for file in files if any(map(file.read_bytes().__contains__, lines))]


def files_of(connection):
    if connection.dialect.name == "sqlite":
        return list(Path(connection.engine.url.database).parent.iterdir())
    connection.exec_driver_sql("CHECKPOINT")
    query = "SELECT current_setting('data_directory'), pg_relation_filepath('site_keys')"
    table = Path(*connection.exec_driver_sql(query).one())
    connection.rollback()
    return list(table.parent.iterdir())


def test_a_backup_cannot_sign_until_it_has_the_key_file(site, signer, tmp_path):
    rotate_key(site, NOW, signer)
    back_up(site, tmp_path / "saved.db")
    assert holding(signer, [tmp_path / "saved.db"]) == []
    assert key_file_path(site).stat().st_mode & 0o777 == 0o600
    url = sqlite_url(tmp_path / "new")
    restore(partial(Site.open, url), tmp_path / "saved.db", NOW)
    with Site.open(url) as restored:
        assert site_certificates(restored, NOW) == [signer.certificate]
        assert str(tmp_path / "new/quartermaster.key") in key_file_problem(restored)
        with pytest.raises(Unavailable, match="key file"):
            site_signer(restored, NOW)
        shutil.copy(key_file_path(site), tmp_path / "new")
        assert site_signer(restored, NOW).key_pem() == signer.key_pem()


def test_an_upgrade_takes_the_key_over_and_leaves_no_copy(earlier, empty_url, signer):
    assert holding(signer, files_of(earlier))
    with Site.open(empty_url) as site:
        assert site_signer(site, NOW).key_pem() == signer.key_pem()
        assert holding(signer, files_of(earlier)) == []


def test_an_upgrade_with_no_place_for_the_key_file_changes_nothing(earlier, empty_url, monkeypatch):
    monkeypatch.setenv("QUARTERMASTER_KEY_FILE", f"{__file__}/key")
    with pytest.raises(InvalidSite, match="QUARTERMASTER_KEY_FILE"):
        Site.open(empty_url)
    assert schema.revision_of(earlier) == "0010"


def test_a_backup_of_an_earlier_format_holds_no_key_either(earlier, empty_url, signer, tmp_path):
    with Site(Database(empty_url, migrate=False)) as site:
        back_up(site, tmp_path / "saved.db")
        key_file = key_file_path(site)
    assert holding(signer, [tmp_path / "saved.db"]) == []
    url = sqlite_url(tmp_path / "new")
    restore(partial(Site.open, url), tmp_path / "saved.db", NOW)
    shutil.copy(key_file, tmp_path / "new")
    with Site.open(url) as restored:
        assert site_signer(restored, NOW).key_pem() == signer.key_pem()


@pytest.mark.parametrize("dialect", ["sqlite"])
def test_a_restore_takes_over_the_key_of_an_earlier_format(earlier, signer, tmp_path):
    url = sqlite_url(tmp_path / "new")
    restore(partial(Site.open, url), Path(earlier.engine.url.database), NOW)
    assert holding(signer, (tmp_path / "new").iterdir()) == []
    with Site.open(url) as restored:
        assert site_signer(restored, NOW).key_pem() == signer.key_pem()


@pytest.mark.parametrize("dialect", ["postgres"])
def test_servers_share_one_file_through_rotations(site, site_url, signer, monkeypatch, tmp_path):
    first = site_signer(site, NOW)
    monkeypatch.setenv("QUARTERMASTER_KEY_FILE", str(tmp_path / "other-host.key"))
    with Site.open(site_url) as other:
        with pytest.raises(InvalidSite, match="--force"):
            rotate_key(other, NOW, signer)
        shutil.copy(key_file_path(site), tmp_path / "other-host.key")
        assert site_signer(other, NOW).certificate == first.certificate
        rotate_key(other, NOW, signer)
    assert site_signer(site, NOW).certificate == signer.certificate


def test_a_site_that_has_lost_its_key_file_signs_again_after_a_rotation(site, signer, dialect):
    rotate_key(site, NOW, signer)
    key_file_path(site).unlink()
    rotate_key(site, NOW, signer, force=dialect == "postgres")
    assert site_signer(site, NOW).certificate == signer.certificate
    assert len(site_certificates(site, NOW)) == 2


@pytest.mark.parametrize("dialect", ["sqlite"])
def test_a_key_file_that_could_be_guessed_is_refused(site, signer):
    key_file_path(site).write_text("secret\n")
    with pytest.raises(InvalidSite, match="at least 32"):
        rotate_key(site, NOW, signer)
