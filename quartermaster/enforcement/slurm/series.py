"""Which occurrence of a series has the series' name at Slurm.

Slurm's names are unique, and several occurrences can be reserved at once. So the first that is
not over has the series' name, and each later one waits under its allotment's.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from quartermaster.enforcement.slurm.cluster import seconds
from quartermaster.enforcement.slurm.commands import Reservation
from quartermaster.model.delivery.names import series_of
from quartermaster.model.delivery.tracking import Phase, TrackedAllotment

# Reservations, by what their names begin with or by their allotment.
Grouped = Mapping[str, list[Reservation]]


class Series:
    def __init__(self, rows: Iterable[TrackedAllotment] = ()) -> None:
        self._rows: dict[str, list[TrackedAllotment]] = defaultdict(list)
        for row in sorted(rows, key=lambda row: row.start):
            if series := series_of(row.name):
                self._rows[series].append(row)

    def by_allotment(self, by_name: Grouped) -> dict[str, list[Reservation]]:
        """Regroup reservations by allotment. Those of no known one keep their name, as strays."""
        return {self._holder(name, by_name) or name: found for name, found in by_name.items()}

    def name_for(self, allotment: str, by_name: Grouped) -> str:
        """Return the name under which an allotment's reservations stand, or are to be made."""
        series = series_of(allotment)
        if series is None or allotment in by_name:
            return allotment
        holder = self._holder(series, by_name) if series in by_name else self._first(series)
        return series if holder == allotment else allotment

    def renamings(self, by_name: Grouped) -> Iterator[tuple[TrackedAllotment, str, str]]:
        """Yield each allotment that stands under the wrong name, with that and the right one."""
        for series, rows in self._rows.items():
            first, holder = self._first(series), self._holder(series, by_name)
            for row in rows:
                if row.over or row.phase is not Phase.PROVIDED:
                    continue
                if row.name == holder != first:
                    # An occurrence was added or moved before it.
                    yield row, series, row.name
                elif row.name == first and row.name in by_name and series not in by_name:
                    yield row, row.name, series

    def _first(self, series: str) -> str | None:
        return next((row.name for row in self._rows.get(series, ()) if not row.over), None)

    def _holder(self, series: str, by_name: Grouped) -> str | None:
        """Tell by its start whose a series' reservation is: it can bear no other mark."""
        if series not in self._rows or series not in by_name:
            return None
        start = min(each.start for each in by_name[series])
        possible = (
            row.name
            for row in reversed(self._rows[series])
            if row.phase in (Phase.PLANNED, Phase.PROVIDED, Phase.WITHDRAWING)
            if not (row.over and row.phase is Phase.PLANNED)
            if row.name not in by_name and seconds(row.start) <= start
        )
        return next(possible, None)
