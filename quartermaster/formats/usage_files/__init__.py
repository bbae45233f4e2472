"""Read usage files of any supported format, recognised by content, into one history."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from quartermaster.forecast.history import History
from quartermaster.formats.usage_files import bitbrains, prometheus, sacct, samples, swf
from quartermaster.formats.usage_files.grid import FileSeries, on_one_grid
from quartermaster.formats.usage_files.job_rows import JobTable
from quartermaster.formats.usage_files.machines import tell_apart
from quartermaster.formats.usage_files.measures import check_alike
from quartermaster.formats.usage_files.sources import ReadContext, Source, check_cells, files_in
from quartermaster.formats.usage_files.tables import find_table
from quartermaster.model.errors import InvalidRequest, did_you_mean
from quartermaster.model.time.zone_names import check_zone


def read_usage(
    paths: Sequence[Path],
    *,
    time_zone: str | None = None,
    day_first: bool | None = None,
    decimal_comma: bool | None = None,
    by_user: bool = False,
    nodes: bool = False,
    columns: Sequence[str] = (),
    added_up: bool = True,
    notify: Callable[[str], None] = lambda notice: None,
    progress: Callable[[float], None] = lambda share: None,
) -> History:
    """Read files or folders. `by_user` and `nodes` replace sacct's CPUs by account.

    `columns` chooses headings or names. Unless it names them, series that are to be `added_up`
    must measure the same thing.
    `notify` is told what was assumed or left out, and `progress` the share that has been read.
    """
    if time_zone is not None:
        check_zone(time_zone)
    reading = ReadContext(time_zone, day_first, decimal_comma, progress, columns=columns)
    files = files_in(paths)
    series: list[FileSeries] = []
    jobs = sacct.JobRecords(by_user=by_user, nodes=nodes)
    for position, path in enumerate(files):
        source = Source.open(path, reading, position, len(files))
        if prometheus.recognises(source):
            series += prometheus.read(source)
        elif swf.recognises(source):
            jobs.add_swf(source)
        elif sacct.recognises(table := find_table(source)):
            jobs.add(JobTable.of(table))
        else:
            series += (bitbrains.read if bitbrains.recognises(table) else samples.read)(table)
        check_cells(sum(len(one.values) for one in series), f"With {path}, the files hold")
        source.close()
    series = tell_apart(series, reading)
    sampled = {one.name for one in series}
    series += jobs.series(reading)
    if not any(len(one.values) for one in series):
        raise InvalidRequest(
            f"There are no samples in {', '.join(map(str, paths))}. "
            "Export a time in which something ran."
        )
    if columns:
        series = _chosen(series, columns)
    if added_up:
        for names in (
            [one.name for one in series if one.name in sampled],
            [one.heading for one in series if one.heading],
        ):
            if not set(names) <= set(columns):
                check_alike(dict.fromkeys(names))
    history = on_one_grid(series, reading)
    changes = {name: each for name, each in jobs.changes.items() if name not in sampled}
    history = replace(history, changes=changes)
    # With some owners left out, one that has no job here is not known to be idle.
    if not columns or jobs.changes.keys() <= set(history.names):
        history = replace(history, span=jobs.span, complete=jobs.complete, gaps=tuple(jobs.gaps))
    for notice in reading.notices:
        notify(notice)
    return history


def _chosen(series: list[FileSeries], columns: Sequence[str]) -> list[FileSeries]:
    """Keep the named series, and all under a chosen heading unless some of them are named."""
    known = dict.fromkeys(name for one in series for name in (one.name, one.heading) if name)
    for name in columns:
        if name not in known:
            hint = did_you_mean(name, known) or f" The first is {series[0].name!r:.80}."
            raise InvalidRequest(f"The usage has no column {name!r:.80}.{hint}")
    wanted = set(columns)
    headings = wanted - {one.heading for one in series if one.name in wanted}
    return [one for one in series if one.name in wanted or one.heading in headings]
