"""Which pools can be delivered side by side on the same nodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from quartermaster.enforcement.inspection import Finding
from quartermaster.model.pools import Pool


@dataclass(frozen=True)
class Footprint:
    """The nodes from which a pool is served."""

    pool: Pool
    unit: str
    gpu_type: str | None
    # By node, in the pool's units. 0 where that is not known.
    sizes: Mapping[str, int]
    # The nodes' name in a message.
    place: str


def conflicts(footprints: Sequence[Footprint]) -> Iterator[Finding]:
    """Find pools that count the same nodes in different ways.

    Slurm gives whole nodes without regard to reserved cores, and a GPU needs cores. So each such
    pool would sell what the other has sold.
    """
    for one, other in combinations([each for each in footprints if each.pool.capacity], 2):
        if not one.sizes.keys() & other.sizes.keys():
            continue
        shares = f'It shares nodes with the pool "{one.pool.name}" (in {other.place})'
        if one.unit != other.unit:
            text = (
                f"{shares}, and Slurm cannot keep reserved {other.unit}s apart from reserved "
                f"{one.unit}s. Give the two pools partitions with no node in common, or set the "
                "capacity of one to 0."
            )
            yield Finding(other.pool.name, text, is_fatal=True)
        elif bool(one.gpu_type) != bool(other.gpu_type):
            text = f"{shares}, and both would sell the same GPUs. Give both a gpu_type."
            yield Finding(other.pool.name, text, is_fatal=True)


def shortages(footprints: Sequence[Footprint]) -> Iterator[Finding]:
    """Find pools that are larger than what other pools of their kind surely leave them.

    It is fatal if the others have nowhere else to go, since the same units would be sold twice.
    """
    footprints = [each for each in footprints if all(each.sizes.values())]
    for own in footprints:
        rivals = [
            other
            for other in footprints
            if other is not own and (other.unit, other.gpu_type) == (own.unit, own.gpu_type)
            if other.pool.capacity and other.sizes.keys() & own.sizes.keys()
        ]
        total = sum(own.sizes.values())
        most = least = 0.0
        for other in rivals:
            shared = sum(own.sizes.get(node, 0) for node in other.sizes)
            elsewhere = sum(other.sizes.values()) - shared
            most += min(other.pool.capacity, shared)
            least += min(max(0, other.pool.capacity - elsewhere), shared)
        if own.sizes and own.pool.capacity > (left := max(0, total - most)):
            names = ", ".join(f'"{other.pool.name}"' for other in rivals)
            share = f", of which other pools ({names}) may leave {left:g}" if rivals else ""
            yield Finding(
                own.pool.name,
                f"Its capacity is {own.pool.capacity:g}, but {own.place} has {total} "
                f"{own.pool.units}{share}. Lower a capacity, or add nodes.",
                is_fatal=least > 0 and own.pool.capacity + least > total,
            )
