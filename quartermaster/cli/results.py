"""The files that a command writes."""

from collections.abc import Sequence
from pathlib import Path

from quartermaster.model.errors import InvalidRequest


def check_results(results: dict[str, Path | None], inputs: Sequence[Path]) -> None:
    """Before the work: no result, named by its flag, may replace an input or another result."""
    taken = {path.resolve() for path in inputs}
    for flag, path in results.items():
        if path is None:
            continue
        place = path.resolve()
        if place in taken or (place.parent in taken and place.exists()):
            raise InvalidRequest(f"{flag} would overwrite {path}, which is in use. Name another.")
        if place.is_dir() or not place.parent.is_dir():
            raise InvalidRequest(f"{flag} {path} must name a file in a folder that exists.")
        taken.add(place)


def write_result(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as cause:
        raise InvalidRequest(f"{path} cannot be written: {cause.strerror}.") from None
