"""Statements that every request runs, compiled once and passed straight to the driver.

SQLAlchemy takes several times as long over a small statement as the database does.
"""

from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from sqlalchemy import ClauseElement, Connection, Dialect, exc
from sqlalchemy.sql.compiler import SQLCompiler

Values = Mapping[str, Any]


class Precompiled:
    """One statement. Its parameters cannot be lists, and its rows are named tuples."""

    def __init__(self, statement: ClauseElement) -> None:
        self._statement = statement
        self._forms: dict[tuple[str, ...], _Compiled] = {}

    def run(self, connection: Connection, **values: object) -> list[Any]:
        """Run the statement, and return its rows if it has any."""
        compiled = self._compiled(connection.dialect, values)
        parameters = compiled.parameters(values)
        driver = _driver_of(connection, compiled.sql, parameters)
        try:
            cursor = driver.execute(compiled.sql, parameters)
            return list(map(compiled.row, cursor.fetchall())) if compiled.has_rows else []
        except connection.dialect.loaded_dbapi.Error as error:
            raise _translated(connection, compiled.sql, error) from error

    def first(self, connection: Connection, **values: object) -> Any:
        return next(iter(self.run(connection, **values)), None)

    def write(self, connection: Connection, rows: Sequence[Values]) -> None:
        """Change rows without waiting for the outcome.

        PostgreSQL gets them with the transaction's next statement or its commit, which then
        raises their errors.
        """
        for values in rows:
            if connection.dialect.name == "sqlite":
                self.run(connection, **values)
            else:
                compiled = self._compiled(connection.dialect, values)
                parameters = compiled.parameters(values)
                _driver_of(connection, compiled.sql, parameters).defer(compiled.sql, parameters)

    def _compiled(self, dialect: Dialect, values: Values) -> "_Compiled":
        key = (dialect.name, *values)
        if key not in self._forms:
            self._forms[key] = _Compiled(self._statement, dialect, list(values))
        return self._forms[key]


class _Compiled:
    """A statement's SQL for one database, and the conversions of its values."""

    def __init__(self, statement: ClauseElement, dialect: Dialect, given: list[str]) -> None:
        compiled = cast(SQLCompiler, statement.compile(dialect=dialect, column_keys=given))
        self.sql, self._order = compiled.string, compiled.positiontup
        binds = {name: bind for bind, name in compiled.bind_names.items()}
        self._constants = {name: bind.value for name, bind in binds.items() if not bind.required}
        self._writers: dict[str, Callable[[Any], Any]] = {
            name: write
            for name, bind in binds.items()
            if (write := bind.type.dialect_impl(dialect).bind_processor(dialect))
        }
        columns = dict(getattr(statement, "exported_columns", {}))
        self.has_rows = bool(columns)
        self._row: Any = namedtuple("Row", list(columns))  # type: ignore[misc]
        self._readers = [
            (index, read)
            for index, column in enumerate(columns.values())
            if (read := column.type.dialect_impl(dialect).result_processor(dialect, None))
        ]

    def parameters(self, values: Values) -> Values | list[object]:
        named = {**self._constants, **values}
        for name, write in self._writers.items():
            named[name] = write(named[name])
        return named if self._order is None else [named[name] for name in self._order]

    def row(self, stored: Sequence[object]) -> Any:
        fields = list(stored)
        for index, read in self._readers:
            fields[index] = read(fields[index])
        return self._row._make(fields)


def _driver_of(connection: Connection, sql: str, parameters: object) -> Any:
    """Return the driver's connection, once SQLAlchemy and its listeners know of the statement."""
    if not connection.in_transaction():
        connection.begin()
    connection.dispatch.before_cursor_execute(connection, None, sql, parameters, None, False)
    return connection.connection.dbapi_connection


def _translated(connection: Connection, sql: str, error: Any) -> Exception:
    """Return SQLAlchemy's error for the driver's, and discard a connection that is lost."""
    dialect = connection.dialect
    if dialect.is_disconnect(error, connection.connection, None):
        connection.invalidate(error)
    base: type[Exception] = dialect.loaded_dbapi.Error
    translated: Exception = exc.DBAPIError.instance(sql, None, error, base, dialect=dialect)
    return translated
