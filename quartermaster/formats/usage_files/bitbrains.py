"""Read the Bitbrains traces (GWA-T-12), which have a file for each machine."""

from quartermaster.formats.usage_files.grid import FileSeries
from quartermaster.formats.usage_files.samples import read_columns, time_columns
from quartermaster.formats.usage_files.sources import stem_of
from quartermaster.formats.usage_files.tables import Table

_HEADINGS = ("cpucores", "cpuusage[%]")


def _columns(table: Table) -> list[int]:
    keys = ["".join(heading.lower().replace("_", "").split()) for heading in table.headings]
    return [keys.index(heading) for heading in _HEADINGS if heading in keys]


def recognises(table: Table) -> bool:
    return len(_columns(table)) == len(_HEADINGS)


def read(table: Table) -> list[FileSeries]:
    lines, instants, values = read_columns(table, time_columns(table), _columns(table))
    path = table.source.path
    used = values.prod(axis=1) / 100
    return [
        FileSeries(stem_of(path), path, instants, used, lines, "cores", drifts=True, anonymous=True)
    ]
