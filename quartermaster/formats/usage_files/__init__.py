"""Read usage files of any supported format, recognised by content, into one history."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from quartermaster.forecast.history import History
from quartermaster.formats.usage_files import bitbrains, prometheus, sacct, samples
from quartermaster.formats.usage_files.grid import FileSeries, on_one_grid
from quartermaster.formats.usage_files.sources import ReadContext, Source, check_cells, files_in
from quartermaster.formats.usage_files.tables import find_table
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.zones import check_zone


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
    """Read files or folders. `by_user` and `nodes` replace sacct's CPUs by account.

    `notify` is told what was assumed or left out, and `progress` the share that has been read.
    """
    if time_zone is not None:
        check_zone(time_zone)
    reading = ReadContext(time_zone, day_first, decimal_comma, progress)
    files = files_in(paths)
    series: list[FileSeries] = []
    jobs = sacct.JobRecords(by_user=by_user, nodes=nodes)
    for position, path in enumerate(files):
        source = Source.open(path, reading, position, len(files))
        if prometheus.recognises(source):
            series += prometheus.read(source)
        elif sacct.recognises(table := find_table(source)):
            jobs.add(table)
        else:
            series += (bitbrains.read if bitbrains.recognises(table) else samples.read)(table)
        check_cells(sum(len(one.values) for one in series), f"With {path}, the files hold")
        source.close()
    sampled = {one.name for one in series}
    series += jobs.series(reading)
    if not any(len(one.values) for one in series):
        raise InvalidRequest(
            f"There are no samples in {', '.join(map(str, paths))}. "
            "Export a time in which something ran."
        )
    history = on_one_grid(series, reading)
    changes = {name: each for name, each in jobs.changes.items() if name not in sampled}
    history = replace(history, changes=changes, span=jobs.span, complete=jobs.complete)
    for notice in reading.notices:
        notify(notice)
    return history
