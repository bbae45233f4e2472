"""Pools of capacity, their dimensions, and their vacancies."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from quartermaster.model import limits
from quartermaster.model.agreements.constraints import Constraints
from quartermaster.model.errors import InvalidSite
from quartermaster.model.limits import check_identifier

# Just above the highest that the Bitbrains traces show (docs/benchmarks.md).
_DEFAULT_CORRELATION = 0.5


@dataclass(frozen=True)
class Dimension:
    """Something that a pool has besides its main capacity, such as memory beside cores."""

    capacity: float
    units: str


@dataclass(frozen=True)
class Pool:
    name: str
    capacity: float
    units: str
    assurance: float = 0.99
    # The probability that all demands sit at the same quantile; otherwise they are independent.
    # With None, the pool calibrates: it plans its measured parts by what they used together.
    correlation: float | None = None
    description: str = ""
    # Such as "server", "storage", "vlan", "firewall" or "load-balancer".
    kind: str = ""
    attributes: Mapping[str, str] = field(default_factory=dict, hash=False)
    dimensions: Mapping[str, Dimension] = field(default_factory=dict, hash=False)
    constraints: Constraints = field(default_factory=Constraints)
    # Whether each agreement waits for an operator's approval.
    approval: bool = False
    # How long a tenant is told ahead that a burst may be taken back.
    grace: timedelta = timedelta(minutes=5)

    def __post_init__(self) -> None:
        check_identifier(self.name, "The pool name")
        sizes = [Dimension(self.capacity, self.units), *self.dimensions.values()]
        words = [*self.attributes, *self.attributes.values(), *self.dimensions, self.kind or "-"]
        in_range = all(0 <= size.capacity <= limits.VALUE for size in sizes)
        has_units = all(_is_label(size.units) for size in sizes)
        is_text = all(map(_is_label, words))
        rules = {
            f"capacity must be a number from 0 to {limits.VALUE:g}": in_range,
            'units must be a word such as "nodes" or "GiB"': has_units,
            "kind, attributes and dimensions must be short lines of text": is_text,
            "no constraint may be negative, nor a min above a max": self.constraints.are_possible(),
            "assurance must be above 0 and at most 1 (write 99% as 0.99)": 0 < self.assurance <= 1,
            "correlation must be from 0 to 1": 0 <= self.declared_correlation <= 1,
            "grace must be from 0s to 12h": timedelta(0) <= self.grace <= timedelta(hours=12),
            "description must be plain text": "".join(self.description.split()).isprintable(),
        }
        for rule, holds in rules.items():
            if not holds:
                raise InvalidSite(f'Pool "{self.name}": {rule}.')

    @property
    def calibrates(self) -> bool:
        return self.correlation is None

    @property
    def declared_correlation(self) -> float:
        """The correlation of the parts that count as declared, which other programs are told."""
        return _DEFAULT_CORRELATION if self.correlation is None else self.correlation


def _is_label(text: str) -> bool:
    return 0 < len(text.strip()) <= limits.NAME_LENGTH and text.isprintable()


@dataclass(frozen=True)
class Vacancy:
    start: datetime
    end: datetime
    # The largest constant quantity that fits throughout, in the pool's units.
    free: float
