"""The `discover` commands, which print a cluster's pools as the tables of a site file."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from quartermaster.cli.output import print_note, visible
from quartermaster.model.errors import InvalidRequest, Unavailable

if TYPE_CHECKING:
    from quartermaster.enforcement.inspection import Discovery


class SlurmUnits(StrEnum):
    NODES = "nodes"
    CORES = "cores"
    GPUS = "gpus"


def slurm(
    partitions: Annotated[list[str] | None, Argument(help="Else all that share no node.")] = None,
    units: Annotated[
        SlurmUnits | None,
        Option(case_sensitive=False, help="Else GPUs where every node has some, or nodes."),
    ] = None,
    conf: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="slurm.conf, if Slurm does not find it."),
    ] = None,
) -> None:
    """Print a pool for each partition, or for each type of GPU in it."""
    from quartermaster.enforcement.slurm.discovery import discover

    unit = units.removesuffix("s") if units else None
    _print_pools(lambda: discover(_absolute(conf), partitions or [], unit))


def kubernetes(
    server: Annotated[str, Option(metavar="URL", help="The API server.")],
    token_file: Annotated[
        Path, Option(exists=True, dir_okay=False, help="The service account's token.")
    ],
    ca_file: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="The cluster's authority.")
    ] = None,
    label: Annotated[
        str | None, Option(metavar="KEY", help="Split the Nodes by this label's values.")
    ] = None,
) -> None:
    """Print the pools of cores and of GPUs that the Nodes have."""
    from quartermaster.enforcement.backends import open_backend
    from quartermaster.enforcement.kubernetes.discovery import discover
    from quartermaster.model.delivery.enforcement import KubernetesSetup
    from quartermaster.model.pools import Pool

    setup = KubernetesSetup(
        server=server, token_file=str(token_file.absolute()), ca_file=_absolute(ca_file)
    )
    # It refuses a server that is not HTTPS, before the token is sent there.
    open_backend(Pool("kubernetes", 0, "cores"), setup)
    _print_pools(lambda: discover(setup, label))


def _absolute(path: Path | None) -> str | None:
    """Keep a path true wherever the site file is saved."""
    return str(path.absolute()) if path else None


def _print_pools(discover: "Callable[[], Discovery]") -> None:
    from quartermaster.enforcement.backend import BackendError
    from quartermaster.enforcement.checks import check_pools
    from quartermaster.formats.site_file.tables import site_tables

    try:
        found = discover()
    except BackendError as error:
        raise Unavailable(str(error)) from None
    for text in (*found.notes, *check_pools(found.pools)):
        print_note(visible(text))
    if not found.pools:
        raise InvalidRequest("The cluster has nothing from which to make a pool.")
    setups = {pool.name: setup for pool, setup in found.pools}
    # As bytes, because TOML is UTF-8 whatever the terminal is.
    typer.echo(site_tables([pool for pool, _ in found.pools], setups).encode(), nl=False)
