"""Bring a database up to this release's schema."""

from pathlib import Path

from sqlalchemy import Connection, Text, column, exc, inspect, select, table

from quartermaster.model.errors import InvalidSite, Unavailable
from quartermaster.store.precompiled import Precompiled

_MIGRATIONS = Path(__file__).parent / "migrations"
_REVISIONS = sorted(path.name[:4] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))
_REVISION = Precompiled(select(table("alembic_version", column("version_num", Text))))
REPLACED = "The database was emptied or replaced. Start this server again."


def exists(connection: Connection) -> bool:
    return inspect(connection).has_table("alembic_version")


def revision_of(connection: Connection) -> str | None:
    """Return the schema's revision, or None without tables. Refuse that of a newer release."""
    return _stored_revision(connection) if exists(connection) else None


def is_current(connection: Connection) -> bool:
    return revision_of(connection) == _REVISIONS[-1]


def require_current(connection: Connection) -> None:
    """Raise Unavailable if the schema has changed since the database was opened.

    In a write transaction, this also keeps any migration waiting until the transaction ends.
    """
    try:
        revision = _stored_revision(connection)
    except InvalidSite as newer:
        raise Unavailable(str(newer)) from None
    except exc.ProgrammingError:
        revision = None
    if revision != _REVISIONS[-1]:
        raise Unavailable(REPLACED)


def _stored_revision(connection: Connection) -> str:
    (revision,) = _REVISION.first(connection) or (None,)
    if revision not in _REVISIONS:
        raise InvalidSite(
            f"The database has schema {revision}, and this release knows up to {_REVISIONS[-1]}. "
            "Use the newer release that wrote it."
        )
    return str(revision)


def migrate(connection: Connection, revision: str = "head") -> None:
    # Imported here: Alembic is slow to load, and is needed once for each release.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    try:
        command.upgrade(config, revision)
    except exc.ProgrammingError as error:
        raise InvalidSite(
            f"Cannot make the site's tables: {str(error.orig).splitlines()[0]}. "
            "Give the site an empty database that its user owns."
        ) from None
