"""What `backup` and `restore` say of the key file, and that `backup` does not migrate."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import MetaData, NullPool, create_engine

from quartermaster.store import schema
from quartermaster.store.admin.backups import batches, fill

FORMAT_0010 = Path(__file__).parents[2] / "store/formats/0010-site.sql"


def test_backup_and_restore_say_what_to_keep(run, site):
    run("key rotate --data site")
    assert "site/quartermaster.key" in run("backup saved.db --data site")
    assert b"PRIVATE KEY" not in Path("saved.db").read_bytes()
    said = run("restore saved.db --data new")
    assert ("new/quartermaster.key is missing" in said, "key rotate" in said) == (True, True)
    Path("kept").mkdir()
    shutil.copy("site/quartermaster.key", "kept")
    assert run("restore saved.db --data kept --json")["key_problem"] is None
    assert run("restore site/quartermaster.db --data moved --json")["key_problem"] is None


def connected(url):
    return create_engine(url, poolclass=NullPool).begin()


def rows_of(file, tables):
    with connected(f"sqlite:///{file}") as connection:
        return sorted(
            # A copy's pools get new versions.
            repr(row | {"version": None} if table.name == "pools" else row)
            for table, batch in batches(connection, tables)
            for row in batch
        )


def test_a_backup_leaves_an_earlier_format_as_it_is(run, empty_url):
    with closing(sqlite3.connect("earlier.db")) as file:
        file.executescript(FORMAT_0010.read_text())
    with connected("sqlite:///earlier.db") as source, connected(empty_url) as target:
        (tables := MetaData()).reflect(source, only=lambda name, _: name != "alembic_version")
        schema.migrate(target, "0010")
        counts = fill(target, batches(source, tables), tables)
    assert run(f"backup saved.db --database {empty_url} --json")["rows"] == counts
    for url in (empty_url, "sqlite:///saved.db"):
        with connected(url) as connection:
            assert schema.revision_of(connection) == "0010"
    assert rows_of("saved.db", tables) == rows_of("earlier.db", tables)
    assert (
        run("restore saved.db --data new --json")["rows"]["agreements"] == counts["agreements"] > 0
    )
