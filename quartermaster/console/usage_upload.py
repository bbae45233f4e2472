"""A usage file that is uploaded to the booking form, fitted as one distribution of demand."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import shorten

import numpy as np
from werkzeug.datastructures import FileStorage
from werkzeug.utils import secure_filename

from quartermaster.console.booking_times import PartFields
from quartermaster.console.context import page_context
from quartermaster.console.terms import terms_of
from quartermaster.forecast.history import History
from quartermaster.forecast.profiles import profile_of
from quartermaster.formats.usage_files import read_usage
from quartermaster.model.agreements.parts import Part, Recurrence
from quartermaster.model.agreements.quantities import Quantity, is_zero
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.pools import Pool
from quartermaster.model.time.calendars import calendar_of
from quartermaster.model.time.instants import DAY, to_time
from quartermaster.model.units import conversion

FILE_BYTES = 3 * 2**20
TOO_LARGE = (
    f"The file is past the limit of {FILE_BYTES >> 20} MiB. Export a shorter time, or use the "
    "command “quartermaster profile”, which reads larger files."
)
# What the fit rests on travels in the page's address.
_MOST_LETTERS = 500
_GZIP = b"\x1f\x8b"
# The readers' messages name the flags of the commands. The form has a field for most.
_FIELD_FOR = {
    r"--day-first(, | or )--month-first": "“Dates”",
    r"--decimal-comma(, | or )--decimal-point": "“Decimal mark”",
    r"--column NAME, or repeat it for each that is to be added": "“Column”",
    r"--column": "“Column”",
    r"(the )?--time-zone": "the “Time zone”",
    r"Leave out --nodes": "Choose a pool of processors",
}


@dataclass(frozen=True)
class FittedUsage:
    quantity: Quantity
    # What it rests on, and what the readers assumed.
    basis: str


def fit_upload(
    upload: FileStorage, fields: PartFields, pool: Pool, part: Part | None
) -> FittedUsage:
    """Fit the file's total. For weekly hours, only the samples within those hours count."""
    notes: list[str] = []
    history = _read(upload, fields, pool, notes).sampled()
    first, last = (to_time(history.instants[n]).astimezone(page_context().zone) for n in (0, -1))
    hours = "at all hours"
    if part and part.recurrence in (Recurrence.DAILY, Recurrence.WEEKLY):
        history, hours = _within_hours(history, part), f"only {terms_of(part)['Repeats']}"
    fitted = profile_of(
        history,
        pool=pool.name,
        start=part.start if part else page_context().now,
        end=part.end if part else None,
        recurrence=Recurrence.NONE,
    )
    if fitted.trend:
        notes.append(
            f"Usage changes by {fitted.trend.per_month:+.0%} a month. This covers the first month."
        )
    count = len(history.instants)
    samples = f"{count:,} sample{'' if count == 1 else 's'}"
    basis = f"Fitted to {samples} from {first:%-d %b %Y} to {last:%-d %b %Y}, {hours}."
    quantity = fitted.intervals[0].quantity
    if is_zero(quantity):
        raise InvalidRequest("All of the file's samples are 0, so there is nothing to book.")
    conversion(quantity.units, pool.units)
    return FittedUsage(quantity, shorten(" ".join([basis, *notes]), _MOST_LETTERS))


def _read(upload: FileStorage, fields: PartFields, pool: Pool, notes: list[str]) -> History:
    data = upload.read(FILE_BYTES + 1)
    if len(data) > FILE_BYTES:
        raise InvalidRequest(TOO_LARGE)
    # Unpacked, it could be a hundred times the limit.
    if data.startswith(_GZIP):
        raise InvalidRequest("The file is compressed. Unpack it, and choose it again.")
    with TemporaryDirectory() as folder:
        path = Path(folder, secure_filename(upload.filename or "")[-100:] or "usage")
        path.write_bytes(data)

        def for_the_form(message: str) -> str:
            for flags, label in _FIELD_FOR.items():
                message = re.sub(flags, label, message)
            return message.replace(f"{folder}/", "")

        try:
            return read_usage(
                [path],
                time_zone=fields["file_zone"] or page_context().zone.key,
                day_first={"day": True, "month": False}.get(fields["dates"]),
                decimal_comma={"comma": True, "point": False}.get(fields["decimals"]),
                nodes=pool.units == "nodes",
                columns=[fields["column"]] if fields["column"] else (),
                notify=lambda notice: notes.append(for_the_form(notice)),
            )
        except InvalidRequest as error:
            raise InvalidRequest(for_the_form(str(error))) from None


def _within_hours(history: History, part: Part) -> History:
    first, last = int(history.instants[0]), int(history.instants[-1]) + 1
    if last - first > 3660 * DAY:
        raise InvalidRequest("The file spans more than ten years. Export a shorter time.")
    then = replace(part, start=to_time(first), end=None, skips=(), from_now=())
    instants, levels = calendar_of(then).steps(first, last)
    is_booked = np.array([not is_zero(each.quantity) for each in part.intervals] + [False])
    rows = is_booked[levels[instants.searchsorted(history.instants, "right") - 1]]
    if not rows.any():
        raise InvalidRequest("The file has no sample within the weekly hours that you chose.")
    return replace(history, instants=history.instants[rows], usage=history.usage[rows])
