"""A cap on the searching that one request can cause."""

import math

from quartermaster.model.errors import LimitReached

# A step is about half a millisecond. Real offers take from two to a few hundred.
REQUEST_STEPS = 15_000


class StepBudget:
    """A limit on search steps. Unlike a time limit, it acts alike on a busy machine."""

    def __init__(self, steps: float = math.inf) -> None:
        self._left = steps

    def spend(self, steps: float) -> None:
        self._left -= steps
        if self._left < 0:
            raise LimitReached(
                "This request takes more searching than the limit for one. Use fewer parts, "
                "ranges, skips or odd periods, or split it."
            )


UNLIMITED = StepBudget()
