"""How much usage is read at once."""

from quartermaster.model.errors import InvalidRequest

# Times by names. The history takes 8 bytes for each.
CELLS = 20_000_000
NAMES = 50_000
JOBS = 2_000_000
# Of one file, unpacked.
FILE_BYTES = 512 * 2**20
LINE_BYTES = 2 * 2**20

CURE = "Use a shorter time, fewer machines or a longer step."


def check_cells(cells: int, subject: str) -> None:
    if cells > CELLS:
        raise InvalidRequest(f"{subject} {cells:,} cells; the limit is {CELLS:,}. {CURE}")


def check_names(names: int, subject: str) -> None:
    if names > NAMES:
        raise InvalidRequest(f"{subject} more than {NAMES:,} names, which is the limit. {CURE}")
