"""A real PostgreSQL in a temporary folder, reached through a socket in that folder."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest

from tests.support.processes import eventually

# PostgreSQL refuses to run as root.
_USER = "nobody" if os.geteuid() == 0 else None


def _programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debian and debian[-1])
    if not initdb:
        pytest.skip("PostgreSQL is not installed: initdb is not on PATH or in /usr/lib/postgresql")
    return Path(initdb).resolve().parent


def connect(url, **options):
    return psycopg.connect(url.replace("+psycopg", "", 1), **{"autocommit": True} | options)


class Postgres:
    def __init__(self, folder, settings):
        self.folder, self._programs = Path(folder), _programs()
        settings = {"listen_addresses": "''", "unix_socket_directories": folder} | settings
        self._options = " ".join(f"-c {name}={value}" for name, value in settings.items())
        self._names = (f"site{number}" for number in count())
        self.url = self.url_of("postgres")

    def url_of(self, database, user="quartermaster"):
        return f"postgresql+psycopg://{user}@/{database}?host={self.folder}"

    @property
    def pid(self):
        return int((self.folder / "data/postmaster.pid").read_text().split()[0])

    def run(self, program, *arguments, under=()):
        command = [*under, self._programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(
            command, user=_USER, cwd=self.folder, check=True, timeout=120, stdout=subprocess.DEVNULL
        )

    def start(self, largest_file=None):
        under = ("prlimit", f"--fsize={largest_file}") if largest_file else ()
        self.run("pg_ctl", "start", "--wait", "--log", "log", "-o", self._options, under=under)

    def stop(self, mode="immediate"):
        if (self.folder / "data/postmaster.pid").exists():
            self.run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def processes(self):
        listed = subprocess.run(["pgrep", "-P", str(self.pid)], capture_output=True, check=True)
        return [self.pid, *map(int, listed.stdout.split())]

    def process_of(self, kind):
        """None while it does not answer."""
        with suppress(psycopg.OperationalError), connect(self.url) as connection:
            query = "SELECT min(pid) FROM pg_stat_activity WHERE backend_type = %s"
            return connection.execute(query, [kind]).fetchone()[0]

    @contextmanager
    def frozen(self):
        stopped = self.processes()
        _send(signal.SIGSTOP, stopped)
        try:
            yield
        finally:
            _send(signal.SIGCONT, stopped)

    @contextmanager
    def database(self, template="template0"):
        """Yields the name of a new one."""
        name = next(self._names)
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        try:
            yield name
        finally:
            self.execute(f"DROP DATABASE {name} WITH (FORCE)")

    def execute(self, statement):
        with connect(self.url) as connection:
            connection.execute(statement)


def _send(number, processes):
    for pid in processes:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@contextmanager
def new_postgres(*initdb_flags, **settings):
    # Not pytest's folder: another user cannot enter it, and a socket's path must be short.
    with TemporaryDirectory(prefix="qm-postgres-") as folder:
        if _USER:
            shutil.chown(folder, _USER)
        postgres = Postgres(folder, settings)
        flags = "--username=quartermaster", "--auth=trust", "--encoding=UTF8", "--no-sync"
        postgres.run("initdb", *flags, *initdb_flags)
        postgres.start()
        try:
            yield postgres
        finally:
            postgres.stop()


@contextmanager
def pgbouncer(postgres, url):
    """Yields the URL of the same database, through a PgBouncer in session mode."""
    program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
    if not program:
        pytest.skip("PgBouncer is not installed")
    with TemporaryDirectory(prefix="qm-pgbouncer-") as folder:
        if _USER:
            shutil.chown(folder, _USER)
        Path(folder, "ini").write_text(
            f"[databases]\n* = host={postgres.folder} user=quartermaster\n"
            f"[pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = 5432\n"
            "auth_type = any\npool_mode = session\n"
        )
        with subprocess.Popen([program, "--quiet", "ini"], user=_USER, cwd=folder) as process:
            try:
                eventually(Path(folder, ".s.PGSQL.5432").exists)
                yield url.replace(str(postgres.folder), folder)
            finally:
                process.kill()


@contextmanager
def running_postgres():
    """Yields the URL of an empty database, on a server of its own."""
    with new_postgres() as postgres:
        yield postgres.url
