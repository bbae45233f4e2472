import sys
from contextlib import ExitStack, closing
from subprocess import PIPE, Popen

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, text
from sqlalchemy.pool import NullPool

from quartermaster.model.errors import InvalidSite, Unavailable
from quartermaster.store.database import Database, holds_site, sqlite_url
from quartermaster.store.tables import metadata
from tests.support.postgres import connect


def test_the_migrations_build_the_schema_that_the_code_uses(empty_url):
    Database(empty_url).close()
    with create_engine(empty_url, poolclass=NullPool).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_database_of_a_newer_release_is_refused(empty_url):
    Database(empty_url).close()
    with create_engine(empty_url, poolclass=NullPool).begin() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InvalidSite, match="newer release"):
        Database(empty_url)


@pytest.mark.parametrize("text", ["nonsense", "mysql://host/db", "sqlite://"])
def test_a_url_that_we_cannot_keep_promises_in_is_refused(text):
    with pytest.raises(InvalidSite, match="database URL"):
        Database(text)


def test_a_file_that_is_no_database_is_left_as_it_is(tmp_path):
    (tmp_path / "quartermaster.db").write_text("not a database" * 99)
    with pytest.raises(Unavailable):
        Database(sqlite_url(tmp_path))
    assert (tmp_path / "quartermaster.db").read_text() == "not a database" * 99


def test_only_its_owner_can_read_a_new_database(tmp_path):
    with closing(Database(sqlite_url(tmp_path))):
        assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o600}


def test_a_running_site_notices_that_a_newer_release_has_migrated(site):
    site.check()
    with site.writing() as records:
        records.connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
        records.commit()
    with pytest.raises(Unavailable, match="newer release"):
        site.check()


STARTER = """
import sys
import alembic.command, psycopg
from quartermaster.store import database, schema
migrate = schema.migrate
schema.migrate = lambda connection: (migrate(connection), print("migrated"))
print("ready", flush=True)
sys.stdin.read()
database.Database(sys.argv[1]).check()
"""


def test_servers_that_start_at_once_migrate_once(empty_url):
    command = [sys.executable, "-c", STARTER, empty_url]
    with ExitStack() as stack:
        servers = [stack.enter_context(Popen(command, stdin=PIPE, stdout=PIPE)) for _ in range(3)]
        assert [server.stdout.readline() for server in servers] == [b"ready\n"] * 3
        for server in servers:
            server.stdin.close()
        assert sorted(server.stdout.read() for server in servers) == [b"", b"", b"migrated\n"]
    assert [server.returncode for server in servers] == [0, 0, 0]


def test_asking_whether_there_is_a_site_makes_none(empty_url, site_url):
    assert [holds_site(empty_url), holds_site(empty_url), holds_site(site_url)] == [
        False,
        False,
        True,
    ]


def test_a_user_who_may_not_make_tables_is_told_so(postgres):
    postgres.execute("CREATE ROLE guest LOGIN")
    with postgres.database() as name:
        with connect(postgres.url_of(name)) as connection:
            connection.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
        with pytest.raises(InvalidSite, match=r"permission denied.*its user owns"):
            Database(postgres.url_of(name, user="guest"))
