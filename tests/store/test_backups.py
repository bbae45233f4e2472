import os
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path
from random import Random

import pytest
from sqlalchemy import select

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.delivery.usage import Sample
from quartermaster.model.errors import InvalidRequest, InvalidSite
from quartermaster.services.accounts.signing_keys import rotate_key, site_certificates
from quartermaster.services.admin.backups import back_up, restore
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.queries import history
from quartermaster.services.capacity.pools import availability
from quartermaster.services.site import Site
from quartermaster.services.usage.samples import report_usage
from quartermaster.store.admin import backups
from quartermaster.store.admin.backups import batches, fill
from quartermaster.store.database import holds_site, sqlite_url
from quartermaster.store.tables import metadata
from tests.support import Clock
from tests.support.bargaining import Talks
from tests.support.parts import ALICE, HOUR, MONDAY, once

NOW = Clock().now
on_sqlite = pytest.mark.parametrize("dialect", ["sqlite"])


def book(site, nodes=1):
    return create_agreement(site, ALICE, Offer((once(nodes),)), NOW).key


def use_every_counter(site):
    report_usage(site, ALICE, book(site), [Sample("main", MONDAY, 0.1)], None, MONDAY)
    rotate_key(site, NOW)


def contents(site):
    with site.reading() as records:
        found = {
            table.name: records.connection.execute(select(table).order_by(*table.primary_key)).all()
            for table in metadata.sorted_tables
        }
    found["pools"] = [(row.name, row.definition, row.removed) for row in found["pools"]]
    found["audit_events"] = [e for e in found["audit_events"] if e.action != "site.restore"]
    del found["ledger_changes"], found["ledger_snapshots"], found["site_clock"]
    return found


def restore_into(url, file):
    return restore(partial(Site.open, url), file, NOW)


def change(file, statement):
    """As a site's own file, which has no checksum."""
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(f"PRAGMA journal_mode=WAL; {statement}")


@pytest.fixture
def file(tmp_path):
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups" / "100% of ?it #1.db"


@pytest.fixture
def saved(site, file):
    book(site)
    back_up(site, file)
    return file


@pytest.mark.parametrize("dialect", ["postgres"])
def test_a_backup_of_postgres_restores_into_sqlite_and_back(site, saved, empty_url, tmp_path):
    restore_into(sqlite_url(tmp_path / "between"), saved)
    with Site.open(sqlite_url(tmp_path / "between")) as between:
        back_up(between, saved, replace=True)
    restore_into(empty_url, saved)
    with Site.open(empty_url) as restored:
        assert contents(restored) == contents(site)


def test_every_row_comes_back_and_new_ones_can_follow(site, file, empty_url, clock, monkeypatch):
    monkeypatch.setattr(backups, "_ROWS_AT_ONCE", 2)
    use_every_counter(site)
    change = Talks(site, clock, agreement=book(site))
    change.commit(change.ask(once(3))[0])
    assert back_up(site, file) == restore_into(empty_url, file)
    with Site.open(empty_url) as restored:
        assert contents(restored) == contents(site)
        use_every_counter(restored)
        assert len(site_certificates(restored, NOW)) == 2


def test_bookings_go_on_during_a_backup_and_stay_out_of_it(site, file, empty_url, monkeypatch):
    before = book(site), contents(site)

    def with_bookings(*source):
        for nth, batch in enumerate(batches(*source)):
            if nth < 4:
                book(site)
            yield batch

    with monkeypatch.context() as patch:
        patch.setattr(backups, "batches", with_bookings)
        back_up(site, file)
    assert len(history(site, NOW)) == 5
    restore_into(empty_url, file)
    with Site.open(empty_url) as restored:
        assert contents(restored) == before[1]


@on_sqlite
def test_a_backup_is_one_private_file_that_a_restore_leaves_alone(saved, empty_url):
    before = saved.read_bytes()
    restore_into(empty_url, saved)
    assert saved.read_bytes() == before
    assert saved.stat().st_mode & 0o777 == 0o600
    assert list(saved.parent.iterdir()) == [saved]


@on_sqlite
def test_a_file_is_replaced_only_on_request(site, file):
    file.write_text("mine")
    with pytest.raises(InvalidRequest, match="--force"):
        back_up(site, file)
    assert file.read_text() == "mine"
    back_up(site, file, replace=True)
    assert (file.read_bytes()[:6], file.stat().st_mode & 0o777) == (b"SQLite", 0o600)


@on_sqlite
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("site/quartermaster.db", "own database"),
        ("site/quartermaster.db-wal", "own database"),
        ("site/quartermaster.key", "key file"),
        ("site", "not a file"),
        ("missing/backup.db", "No such file"),
    ],
)
def test_a_backup_goes_nowhere_that_it_would_harm(site, tmp_path, name, cause):
    with pytest.raises(InvalidRequest, match=cause):
        back_up(site, tmp_path / name, replace=True)


def test_a_full_disk_is_named_and_the_last_backup_stays(site, saved, monkeypatch):
    before = saved.read_bytes()

    def without_room(target, *rows):
        target.exec_driver_sql("PRAGMA max_page_count=1")
        return fill(target, *rows)

    monkeypatch.setattr(backups, "fill", without_room)
    with site.writing() as records:
        records.audit.add("alice", "note", "site", "long " * 9999)
        records.commit()
    with pytest.raises(InvalidRequest, match="disk is full"):
        back_up(site, saved, replace=True)
    assert (list(saved.parent.iterdir()), saved.read_bytes()) == ([saved], before)


def test_a_site_that_has_anything_is_not_restored_into(site, site_url, saved):
    book(site)
    before = contents(site)
    with pytest.raises(InvalidSite, match="not empty"):
        restore_into(site_url, saved)
    assert contents(site) == before


def test_a_restore_that_fails_halfway_leaves_the_site_empty(saved, empty_url):
    good = shutil.copy(saved, saved.with_name("good"))
    change(saved, "UPDATE agreements SET created_at = 'yesterday'")
    with pytest.raises(InvalidSite, match="damaged"):
        restore_into(empty_url, saved)
    assert restore_into(empty_url, good)["agreements"] == 1


@on_sqlite
def test_any_cut_or_changed_byte_is_noticed(saved, empty_url):
    whole, random = saved.read_bytes(), Random(6)
    spoilt = [whole[:size] for size in (0, 7, 100, 4096, len(whole) - 4096, len(whole) - 1)]
    for place in (whole.index(b"alice"), *random.sample(range(100, len(whole)), 20)):
        spoilt.append(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
    for data in spoilt:
        saved.write_bytes(data)
        with pytest.raises(InvalidSite, match="damaged or cut off"):
            restore_into(empty_url, saved)
    assert not holds_site(empty_url)


@on_sqlite
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda f: f.write_text("[pools.compute]"), "not a Quartermaster backup"),
        (lambda f: change(f, "DROP TABLE ledger_entries"), "not a Quartermaster backup"),
        (lambda f: change(f, "UPDATE alembic_version SET version_num = '9999'"), "newer release"),
        (lambda f: change(f, "DELETE FROM accounts"), "refers to one that is missing"),
        (lambda f: (change(f, ""), os.truncate(f, f.stat().st_size - 4096)), "cut off"),
        (lambda f: f.unlink(), "No such file"),
        (lambda f: (f.unlink(), f.mkdir()), "not a file"),
    ],
)
def test_a_file_that_is_no_sound_backup_makes_no_site(saved, empty_url, spoil, cause):
    spoil(saved)
    with pytest.raises(InvalidSite, match=cause):
        restore_into(empty_url, saved)
    assert not holds_site(empty_url)


@pytest.mark.parametrize(
    "dump", sorted(Path(__file__).parent.glob("formats/*.sql")), ids=lambda dump: dump.stem
)
def test_a_file_of_each_released_format_is_restored_and_not_changed(dump, file, empty_url):
    change(file, dump.read_text())
    before = file.read_bytes()
    counts = restore_into(empty_url, file)
    assert (file.read_bytes(), list(file.parent.iterdir())) == (before, [file])
    with Site.open(empty_url) as restored:
        assert len(history(restored, NOW)) == counts["agreements"] > 0


@on_sqlite
def test_the_file_of_a_killed_site_is_restored_with_its_log(site, tmp_path):
    key = book(site)
    killed = shutil.copytree(tmp_path / "site", tmp_path / "killed")
    assert key.encode() not in (killed / "quartermaster.db").read_bytes()
    restore_into(sqlite_url(tmp_path / "new"), killed / "quartermaster.db")
    with Site.open(sqlite_url(tmp_path / "new")) as restored:
        assert [summary.key for summary in history(restored, NOW)] == [key]


@pytest.mark.parametrize("bookings_after", [0, 2])
def test_a_server_that_ran_through_a_restore_drops_its_ledger(
    site, site_url, saved, bookings_after
):
    book(site, 3), book(site, 4)
    with site.writing() as records:
        for table in reversed(metadata.sorted_tables):
            records.connection.execute(table.delete())
        records.commit()
    restore_into(site_url, saved)
    with Site.open(site_url) as other:
        for _ in range(bookings_after):
            book(other)
    (vacancy,) = availability(site, "compute", MONDAY + 9 * HOUR, MONDAY + 17 * HOUR, NOW)
    assert vacancy.free == 9 - bookings_after
