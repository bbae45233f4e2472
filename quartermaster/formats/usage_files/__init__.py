"""Usage files, each recognised by its content, as one history."""

from collections.abc import Callable, Sequence
from pathlib import Path

from quartermaster.forecast.history import History
from quartermaster.formats.usage_files import bitbrains, prometheus, sacct, samples
from quartermaster.formats.usage_files.grid import Series, on_one_grid
from quartermaster.formats.usage_files.sources import Reading, Source, check_cells, files_in
from quartermaster.formats.usage_files.tables import find_table
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.zones import check_zone

__all__ = ["read_usage"]


def read_usage(
    paths: Sequence[Path],
    *,
    time_zone: str | None = None,
    day_first: bool | None = None,
    decimal_comma: bool | None = None,
    by_user: bool = False,
    nodes: bool = False,
    notify: Callable[[str], None] = lambda notice: None,
    progress: Callable[[float], None] = lambda share: None,
) -> History:
    """`notify` hears what was assumed or left out, and `progress` the share that has been read.

    `by_user` and `nodes` are for sacct output, which otherwise gives CPUs by account.
    """
    if time_zone is not None:
        check_zone(time_zone)
    reading = Reading(time_zone, day_first, decimal_comma, progress)
    files = files_in(paths)
    series: list[Series] = []
    jobs = sacct.Jobs(by_user=by_user, nodes=nodes)
    for position, path in enumerate(files):
        source = Source.open(path, reading, position, len(files))
        if prometheus.recognises(source):
            series += prometheus.read(source)
        elif sacct.recognises((table := find_table(source)).headings):
            jobs.add(table)
        else:
            series += (bitbrains.read if bitbrains.recognises(table) else samples.read)(table)
        check_cells(sum(len(one.values) for one in series), f"With {path}, the files hold")
        source.close()
    series += jobs.series(reading)
    if not any(len(one.values) for one in series):
        raise InvalidRequest(
            f"There are no samples in {', '.join(map(str, paths))}. "
            "Export a time in which something ran."
        )
    history = on_one_grid(series, reading)
    for notice in reading.notices:
        notify(notice)
    return history
