"""The order in which a broker prefers its peers. No I/O and no clock."""

import math
from collections.abc import Callable, Mapping
from random import Random

from quartermaster.model.peers import PeerRecord, Selector


def order(
    selector: Selector, records: Mapping[str, PeerRecord], turn: int, random: Random
) -> list[str]:
    """Return the peers' names, best first. `turn` counts the requests before this one."""
    names = sorted(records)
    if selector is Selector.RANDOM:
        random.shuffle(names)
    elif selector is Selector.ROUND_ROBIN:
        first = turn % max(len(names), 1)
        names = names[first:] + names[:first]
    else:
        key = _KEYS[selector]
        names.sort(key=lambda name: key(records[name]))
    return names


def _last_used(peer: PeerRecord) -> float:
    return -math.inf if peer.last_used is None else peer.last_used


def _reliability(peer: PeerRecord) -> float:
    """Return the success rate, with one success granted so that a new peer gets a chance."""
    answers = (peer.answered + 1) / (peer.asked + 1)
    return answers * (peer.booked + 1) / (peer.booked + peer.failed + 1)


_KEYS: dict[Selector, Callable[[PeerRecord], tuple[float, ...]]] = {
    Selector.LEAST_USED: lambda p: (math.inf if p.load is None else p.load, _last_used(p)),
    Selector.LEAST_RECENTLY_USED: lambda p: (_last_used(p),),
    # Rounded, so that speed decides between peers that are about as reliable.
    Selector.RECORD: lambda p: (-round(_reliability(p), 2), p.seconds or 0),
}
