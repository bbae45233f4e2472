"""Triggers that make the writes of older servers fail once their database has been migrated.

Releases up to schema 0010 check the schema only when they start. Later ones check it in every
write transaction, and mark their connections so that these triggers let them pass.
"""

import sqlite3

from sqlalchemy import Connection

from quartermaster.store.tables import metadata

_LAST_UNCHECKED = "0010"
POSTGRES_MARK = "quartermaster.checks_schema"
# An older server logs "no such function", followed by this.
_SQLITE_MARK = "database_was_migrated_so_upgrade_this_server"


def mark_sqlite(connection: sqlite3.Connection) -> sqlite3.Connection:
    connection.create_function(_SQLITE_MARK, 0, int)
    return connection


def fence_off(connection: Connection, revision: str | None) -> None:
    """Refuse the writes of servers that still run with that revision of the schema."""
    if revision is None or revision > _LAST_UNCHECKED:
        return
    run = connection.exec_driver_sql
    if connection.dialect.name == "sqlite":
        for table in metadata.tables:
            for change in ("insert", "update", "delete"):
                # It never fires, but SQLite cannot compile the change without the function.
                run(
                    f"CREATE TRIGGER IF NOT EXISTS fence_{table}_{change} BEFORE {change} "
                    f'ON "{table}" WHEN 0 BEGIN SELECT {_SQLITE_MARK}(); END'
                )
        return
    run(
        "CREATE OR REPLACE FUNCTION fence() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        "RAISE read_only_sql_transaction USING MESSAGE = "
        "'A newer release has migrated the database. Upgrade this server.'; END $$"
    )
    for table in metadata.tables:
        run(
            f'CREATE OR REPLACE TRIGGER fence BEFORE INSERT OR UPDATE OR DELETE ON "{table}" '
            f"WHEN (current_setting('{POSTGRES_MARK}', true) IS DISTINCT FROM 'on') "
            "EXECUTE FUNCTION fence()"
        )
