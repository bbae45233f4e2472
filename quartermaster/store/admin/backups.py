"""Writing, checking and restoring backups of a SQLite or PostgreSQL site.

A backup is a site's SQLite file, with a checksum in its header.
"""

import os
import secrets
import sqlite3
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import (
    Connection,
    ExceptionContext,
    MetaData,
    Table,
    create_engine,
    event,
    func,
    inspect,
    literal,
    select,
)
from sqlalchemy.pool import NullPool

from quartermaster.model.errors import InvalidRequest, InvalidSite
from quartermaster.store import schema
from quartermaster.store.accounts.signing_keys import encrypted, site_keys
from quartermaster.store.admin.clock import site_clock
from quartermaster.store.capacity.entries import changes, snapshots
from quartermaster.store.capacity.pools import pools
from quartermaster.store.engines.fence import mark_sqlite
from quartermaster.store.key_file import KeyFile, sync_folder
from quartermaster.store.tables import metadata

Batch = tuple[Table, list[dict[str, Any]]]

_ROWS_AT_ONCE = 200
# The first two only spare a server the reading of a whole ledger. The clock is the machines'.
_LEFT_OUT = (changes.name, snapshots.name, site_clock.name)
# Offsets in SQLite's header.
_HEADER_BYTES, _MAGIC = 100, b"SQLite format 3\0"
_WRITE_VERSION, _USER_VERSION, _APPLICATION_ID = 18, slice(60, 64), slice(68, 72)
_WAL, _SMALLEST_PAGE = 2, 512
_BACKUP_ID = b"QMbk"
_IN_EVERY_SCHEMA = {"alembic_version", "agreements", "ledger_entries"}


@dataclass(frozen=True)
class Backup:
    # The schema in which the file was written. The rows are in today's.
    revision: str | None
    rows: Iterator[Batch]


def batches(source: Connection, tables: MetaData = metadata) -> Iterator[Batch]:
    """Yield every row but the caches, each after the rows that it refers to."""
    for table in tables.sorted_tables:
        if table.name not in _LEFT_OUT:
            query = select(table).execution_options(yield_per=_ROWS_AT_ONCE)
            with source.execute(query) as result:
                for rows in result.partitions():
                    yield table, [row._asdict() for row in rows]


def with_key_encrypted(
    rows: Iterable[Batch], key_file: KeyFile, former: KeyFile | None = None
) -> Iterator[Batch]:
    """Encrypt the signing key on its way, so that the target never holds it plain."""
    for table, batch in rows:
        if table.name == site_keys.name:
            for row in batch:
                key = row["private_key"]
                row["private_key"] = key and encrypted(key, key_file, former)
        yield table, batch


def fill(target: Connection, rows: Iterable[Batch], tables: MetaData = metadata) -> dict[str, int]:
    """Insert rows into an empty database, without committing. Return each table's row count."""
    is_postgres = target.dialect.name == "postgresql"
    if is_postgres:
        names = map(target.dialect.identifier_preparer.format_table, tables.sorted_tables)
        target.exec_driver_sql(f"LOCK TABLE {', '.join(names)} IN EXCLUSIVE MODE")
    for table in tables.sorted_tables:
        if table is not site_clock and target.scalar(
            select(literal(1)).select_from(table).limit(1)
        ):
            raise InvalidSite(
                f"The site is not empty: it has {table.name.replace('_', ' ')}. "
                "Restore into a new folder or a new database."
            )
    counts = dict.fromkeys(sorted(name for name in tables.tables if name not in _LEFT_OUT), 0)
    for table, batch in rows:
        target.execute(table.insert(), batch)
        counts[table.name] += len(batch)
    # The copy's history parts from the original's here. With versions far from any that a running
    # server has seen, its cached ledgers cannot pass for this history's, so it reads them anew.
    target.execute(pools.update().values(version=secrets.randbits(48)))
    if is_postgres:
        _advance_sequences(target, tables)
    return counts


def _advance_sequences(target: Connection, tables: MetaData) -> None:
    for table in metadata.sorted_tables:
        if table.name in tables.tables and (column := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, column.name)
            # With no rows the maximum is null, and setval does nothing.
            target.execute(select(func.setval(sequence, func.max(column))))


def write_backup(
    source: Connection, path: Path, key_file: KeyFile, *, replace: bool
) -> dict[str, int]:
    """Write a backup in the source's schema, whole or not at all. Return the tables' row counts."""
    revision = schema.revision_of(source)
    try:
        _check_destination(source, path, key_file, replace)
        with TemporaryDirectory(prefix=".backup-", dir=path.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            with _connected(draft) as target:
                # A draft that fails is thrown away, so it needs no journal.
                target.exec_driver_sql("PRAGMA journal_mode=OFF")
                target.exec_driver_sql("BEGIN")
                schema.migrate(target, revision or "head")
                tables = metadata if schema.is_current(target) else _tables_of(target)
                counts = fill(target, with_key_encrypted(batches(source, tables), key_file), tables)
                target.commit()
            _seal(draft)
            if not replace:
                # Claims the name, in case another backup took it meanwhile.
                path.touch(0o600, exist_ok=False)
            draft.replace(path)
        sync_folder(path.parent)
    except (OSError, _FileError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise InvalidRequest(f"Cannot write {path}: {why}. Choose another place.") from None
    return counts


def _tables_of(connection: Connection) -> MetaData:
    tables = MetaData()
    tables.reflect(connection, only=lambda name, _: name != "alembic_version")
    return tables


@contextmanager
def reading_backup(path: Path) -> Iterator[Backup]:
    """Yield the rows of a backup or a site's own file in today's schema, leaving it unchanged."""
    with ExitStack() as stack:
        with _reporting_file_errors(path):
            _check_bytes(path)
            # A site that was killed has its last commits in a log beside the file. With no log,
            # "immutable" keeps SQLite from making one, so the folder may be read-only.
            has_log = Path(f"{path.resolve()}-wal").exists()
            source = stack.enter_context(_connected(path, "mode=ro" if has_log else "immutable=1"))
            source.exec_driver_sql("BEGIN")
            _check_contents(source, path)
            revision, is_current = schema.revision_of(source), schema.is_current(source)
        if not is_current:
            source = stack.enter_context(_migrated(source, path))

        def rows() -> Generator[Batch, None, None]:
            with _reporting_file_errors(path):
                yield from batches(source)

        yield Backup(revision, stack.enter_context(closing(rows())))


class _FileError(Exception):
    """A SQLite error in a backup file, as opposed to one in the site's database."""


@contextmanager
def _connected(path: Path, options: str = "mode=rwc") -> Iterator[Connection]:
    address = f"{path.resolve().as_uri()}?{options}"
    engine = create_engine(
        "sqlite://",
        creator=lambda: mark_sqlite(sqlite3.connect(address, uri=True, isolation_level=None)),
        poolclass=NullPool,
    )

    @event.listens_for(engine, "handle_error")
    def raise_file_error(context: ExceptionContext) -> None:
        if isinstance(context.original_exception, sqlite3.Error):
            raise _FileError(context.original_exception)

    with engine.connect() as connection:
        yield connection


@contextmanager
def _migrated(source: Connection, path: Path) -> Iterator[Connection]:
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(TemporaryDirectory(prefix="quartermaster-"))
            copy = stack.enter_context(_connected(Path(folder, "copy")))
            source.connection.backup(copy.connection.dbapi_connection)
            schema.migrate(copy)
            copy.commit()
        except (OSError, sqlite3.Error, _FileError) as error:
            raise InvalidSite(
                f"{path} is from an earlier release, and a copy of it could not be brought up to "
                f"date: {error}. Set TMPDIR to a folder with room for it."
            ) from None
        yield copy


def _check_destination(source: Connection, path: Path, key_file: KeyFile, replace: bool) -> None:
    if path.resolve() == key_file.path.resolve():
        raise InvalidRequest(f"{path} is the site's key file. Choose another name.")
    if source.dialect.name == "sqlite":
        own = Path(source.engine.url.database or "").resolve()
        if str(path.resolve()) in (f"{own}{ending}" for ending in ("", "-wal", "-shm")):
            raise InvalidRequest(f"{path} is the site's own database. Choose another name.")
    if path.exists() and not path.is_file():
        raise InvalidRequest(f"{path} is not a file. Give the name of the file to write.")
    if path.exists() and not replace:
        raise InvalidRequest(f"{path} exists. Choose another name, or replace it with --force.")
    if Path(f"{path}-wal").exists():
        raise InvalidRequest(f"{path} is in use as a site: {path}-wal exists. Choose another name.")


def _checksum(path: Path) -> bytes:
    total = 0
    with path.open("rb") as file:
        file.seek(_HEADER_BYTES)
        while block := file.read(1 << 20):
            total = zlib.crc32(block, total)
    return total.to_bytes(4)


def _seal(path: Path) -> None:
    """Write a checksum into the header, since SQLite checks its structure but not the values."""
    with path.open("r+b") as file:
        for place, value in ((_USER_VERSION, _checksum(path)), (_APPLICATION_ID, _BACKUP_ID)):
            os.pwrite(file.fileno(), value, place.start)
        os.fsync(file)


def _check_bytes(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise InvalidSite(f"{path} is not a file. Give a backup, or a site's quartermaster.db.")
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    if not _MAGIC.startswith(header[: len(_MAGIC)]):
        raise _not_a_backup(path)
    if not header or path.stat().st_size % _SMALLEST_PAGE:
        raise _FileError("it ends in the middle")
    # A backup that has been opened as a site is in WAL mode, and may rightly have changed.
    is_sealed = header[_APPLICATION_ID] == _BACKUP_ID and header[_WRITE_VERSION] != _WAL
    if is_sealed and header[_USER_VERSION] != _checksum(path):
        raise _FileError("its checksum is wrong")


def _check_contents(source: Connection, path: Path) -> None:
    if not set(inspect(source).get_table_names()) >= _IN_EVERY_SCHEMA:
        raise _not_a_backup(path)
    if source.exec_driver_sql("PRAGMA integrity_check(1)").scalar() != "ok":
        raise _FileError("it fails SQLite's integrity check")
    if orphan := source.exec_driver_sql("PRAGMA foreign_key_check").first():
        raise _FileError(f"a row in {orphan[0]} refers to one that is missing")


def _not_a_backup(path: Path) -> InvalidSite:
    return InvalidSite(
        f"{path} is not a Quartermaster backup. Give a file that `quartermaster backup` wrote, "
        "unpacked if it was compressed, or a site's quartermaster.db."
    )


@contextmanager
def _reporting_file_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidSite(f"{path} cannot be read: {error.strerror}.") from None
    # ValueError: a time or a JSON value that cannot be read.
    except (_FileError, ValueError) as error:
        raise InvalidSite(
            f"{path} is damaged or cut off: {error}. Copy it again, or use another backup."
        ) from None
