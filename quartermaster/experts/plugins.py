"""Find installed experts by their entry points, and ask one for shapes that meet a deadline."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from importlib.metadata import EntryPoint, entry_points
from inspect import getdoc
from itertools import islice

from quartermaster.experts.shapes import Shape, length_text, window
from quartermaster.model.errors import InvalidRequest, QuartermasterError, did_you_mean

Expert = Callable[[Mapping[str, str]], Iterable[Shape]]

_GROUP = "quartermaster.experts"
# The most shapes that an expert may return. It also stops an endless generator.
_MAX_SHAPES = 1_000
# Each shape that is offered costs the site a search.
_SHAPES_KEPT = 12


def advise(
    expert: str,
    request: Mapping[str, object],
    *,
    by: datetime | str,
    start: datetime | str | None = None,
    spare: timedelta = timedelta(0),
) -> list[Shape]:
    """Return the expert's shapes that end by the deadline, best first, each longer by `spare`."""
    opens, closes = window(start, by)
    if spare < timedelta(0):
        raise InvalidRequest("The spare time is negative. Give 0 or more.")
    shapes = consult(expert, {key: str(value) for key, value in request.items()})
    if not shapes:
        raise QuartermasterError(f'The expert "{expert}" knows no way to run this.')
    if timely := [shape for shape in shapes if shape.duration <= closes - opens - spare]:
        return [replace(shape, duration=shape.duration + spare) for shape in timely[:_SHAPES_KEPT]]
    quickest = min(shapes, key=lambda shape: shape.duration)
    amount = f"{quickest.quantity.value:g} {quickest.quantity.units or 'units'}"
    extra = f" and {length_text(spare)} to spare" if spare else ""
    raise QuartermasterError(
        f"No shape ends in time. The quickest, {amount}, needs {length_text(quickest.duration)}"
        f"{extra}, and there is {length_text(closes - opens)}. Give a later deadline."
    )


def descriptions() -> list[tuple[str, str]]:
    """Return each expert's name and docstring, or its error if it cannot be loaded."""
    found = []
    for point in sorted(entry_points(group=_GROUP), key=lambda point: point.name):
        try:
            found.append((point.name, getdoc(_load(point)) or ""))
        except InvalidRequest as problem:
            found.append((point.name, str(problem)))
    return found


def consult(name: str, request: Mapping[str, str]) -> list[Shape]:
    point = _find(name)
    expert = _load(point)
    with _wrapping_errors(point):
        shapes = list(islice(expert(request), _MAX_SHAPES + 1))
        if len(shapes) > _MAX_SHAPES:
            raise ValueError(f"it gave more than {_MAX_SHAPES:,} shapes, which is the limit")
        for shape in shapes:
            if not isinstance(shape, Shape):
                raise TypeError(f"it gave {shape!r:.80}, which is no Shape")
    return shapes


def _find(name: str) -> EntryPoint:
    points = entry_points(group=_GROUP)
    match list(points.select(name=name)):
        case [point]:
            return point
        case []:
            raise InvalidRequest(
                f"There is no expert {name!r:.80}.{did_you_mean(name[:80], points.names)} "
                f"Installed: {', '.join(sorted(points.names)) or 'none'}."
            )
        case several:
            packages = " and ".join(sorted(map(_package, several)))
            raise InvalidRequest(f'{packages} each have an expert "{name}". Uninstall all but one.')


def _load(point: EntryPoint) -> Expert:
    with _wrapping_errors(point):
        expert: Expert = point.load()
        if not callable(expert):
            raise TypeError(f"{point.value} is no function")
    return expert


@contextmanager
def _wrapping_errors(point: EntryPoint) -> Iterator[None]:
    try:
        yield
    except InvalidRequest:
        raise
    # Someone else's code can raise anything. Its traceback stays on the error, as the cause.
    except (Exception, SystemExit) as cause:
        raise InvalidRequest(
            f'The expert "{point.name}" is broken ({type(cause).__name__}: {cause}). '
            f"Update or uninstall its package, {_package(point)}."
        ) from cause


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module
