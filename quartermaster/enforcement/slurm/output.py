"""Splitting what Slurm's commands print into records and fields.

Comments, names and reasons are printed as they were typed, line breaks and all, so no fixed
separator is safe. Each command is made to print a random mark instead, which no such text can hold.
"""

import re
import secrets
from itertools import pairwise

_NAME = "\nReservationName="
_CORE_IDS = r" NodeName=(\S+) CoreIDs=([\d,-]+)"
# The states in which a node takes jobs, at once or after power saving has woken it. The suffixes
# left out are "*" (it does not answer) and "^" (it is rebooting). "maint" and "$" last as long as
# their reservation, so it is the reservation that counts.
_WORKING = re.compile(
    r"(idle|allocated|mixed|completing|reserved|planned|blocked|perfctrs|maint|cloud|power\w+)"
    r"[~#%!$@+-]*"
)


def new_mark() -> str:
    """Return a mark that is short enough for SLURM_TIME_FORMAT, which takes 31 characters."""
    return f"_{secrets.token_hex(6)}_"


def reservation_fields(printed: str, mark: str) -> list[dict[str, str]]:
    """Read `scontrol --oneliner show reservation`, run with the mark after each time."""
    text = "\n" + printed
    starts = list(re.finditer(rf" StartTime=\d+{mark}", text))
    heads = [text.rindex(_NAME, 0, start.start()) for start in starts]
    records = []
    for start, (head, end) in zip(starts, pairwise([*heads, len(text)]), strict=True):
        body = text[start.start() : end].partition(" Comment=")[0].replace(mark, "")
        # Reversed, so that the first of a key wins over any in a burst buffer's text.
        fields = dict(reversed(re.findall(r" (\w+)=(\S*)", body)))
        # The one key that repeats: once for each node of which it has a part.
        fields["CoreIDs"] = " ".join(map("=".join, re.findall(_CORE_IDS, body)))
        records.append(fields | {"ReservationName": text[head + len(_NAME) : start.start()]})
    return records


def table_rows(printed: str, mark: str, columns: int) -> list[list[str]]:
    """Read the output of `squeue` or `sinfo`, run with the mark after each field."""
    fields = printed.split(mark)[:-1]
    rows = (fields[at : at + columns] for at in range(0, len(fields), columns))
    return [[first.removeprefix("\n"), *rest] for first, *rest in rows]


def takes_jobs(state: str) -> bool:
    """Whether a node in this state, as `sinfo` prints it, takes jobs. An unknown one does not."""
    return bool(_WORKING.fullmatch(state))
