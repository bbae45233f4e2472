"""Slurm's accounting daemon, with a MariaDB of its own that listens on a socket only."""

import getpass
import subprocess
from contextlib import contextmanager

from tests.support.daemons import daemon, listens

_CONFIGURATION = """\
AuthInfo=socket={folder}/munge.socket
DbdHost=localhost
DbdAddr=127.0.0.1
DbdPort={port}
CommunicationParameters=NoInAddrAny
SlurmUser={user}
PidFile={folder}/slurmdbd.pid
PluginDir={plugins}
StorageType=accounting_storage/mysql
StorageHost=localhost
"""


@contextmanager
def running_slurmdbd(folder, port, plugins, environment):
    """`folder` holds slurm.conf and munged's socket."""
    user, data = getpass.getuser(), folder / "mariadb"
    data.mkdir(0o700)
    options = [
        *("--no-defaults", f"--user={user}", f"--datadir={data}", "--innodb-log-file-size=8M"),
        *("--innodb-flush-log-at-trx-commit=0", "--innodb-file-per-table=0", "--debug-no-sync"),
        # A MariaDB that starts deletes the temporary tables that it finds, even another's.
        f"--tmpdir={data}",
    ]
    install = ["mariadb-install-db", *options, "--skip-test-db", "--skip-name-resolve"]
    subprocess.run(install, env=environment, check=True, stdout=subprocess.DEVNULL)
    # A folder is a database. Left to make it, slurmdbd would first wait five seconds.
    (data / "slurm_acct_db").mkdir()
    # Only the owner of its folder reaches the socket, so it needs no password.
    socket = f"{data}/socket"
    mariadb = [
        "mariadbd",
        *options,
        f"--socket={socket}",
        "--skip-networking",
        "--skip-grant-tables",
    ]
    conf = folder / "slurmdbd.conf"
    conf.touch(0o600)
    conf.write_text(_CONFIGURATION.format(folder=folder, port=port, user=user, plugins=plugins))
    environment = {**environment, "MYSQL_UNIX_PORT": socket}
    with (
        daemon(mariadb, folder, lambda: listens(socket), environment),
        daemon(["slurmdbd", "-D"], folder, lambda: listens(port), environment),
    ):
        yield
