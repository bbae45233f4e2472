"""What a site has to offer."""

from dataclasses import dataclass

from quartermaster.model import limits
from quartermaster.model.errors import InvalidSite
from quartermaster.model.names import check_identifier


@dataclass(frozen=True)
class Pool:
    name: str
    capacity: float
    units: str
    assurance: float = 0.99
    # 0: demands are independent. 1: they all sit at the same quantile.
    correlation: float = 1.0
    description: str = ""

    def __post_init__(self) -> None:
        check_identifier(self.name, "The pool name")
        rules = {
            f"capacity must be a number from 0 to {limits.VALUE:g}": (
                0 <= self.capacity <= limits.VALUE
            ),
            'units must be a word such as "nodes" or "GiB"': (
                0 < len(self.units.strip()) <= limits.NAME_LENGTH and self.units.isprintable()
            ),
            "assurance must be above 0 and at most 1 (write 99% as 0.99)": 0 < self.assurance <= 1,
            "correlation must be 0 or 1": self.correlation in (0, 1),
            "description must be plain text": "".join(self.description.split()).isprintable(),
        }
        for rule, holds in rules.items():
            if not holds:
                raise InvalidSite(f'Pool "{self.name}": {rule}.')
