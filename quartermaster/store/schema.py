"""Bring a database up to this release's schema."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from quartermaster.model.errors import InvalidSite

_MIGRATIONS = Path(__file__).parent / "migrations"
_REVISIONS = sorted(path.name[:4] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))
# Any number that nothing else locks in this PostgreSQL database.
_MIGRATION_LOCK = 0x716D


def is_current(connection: Connection) -> bool:
    if not inspect(connection).has_table("alembic_version"):
        return False
    revision = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if revision not in _REVISIONS:
        raise InvalidSite(
            f"The database has schema {revision}, and this release knows up to {_REVISIONS[-1]}. "
            "Use the newer release that wrote it."
        )
    return bool(revision == _REVISIONS[-1])


def migrate(connection: Connection) -> None:
    # Imported here: Alembic is slow to load, and is needed once for each release.
    from alembic import command
    from alembic.config import Config

    if connection.dialect.name == "postgresql":
        connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _MIGRATION_LOCK})
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
