"""Lanes: demands that share a cycle, in a tree that finds and sums those alive in a span."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from quartermaster.model.time.calendars import Cycle
from quartermaster.model.time.instants import DAY
from quartermaster.model.time.zones import zone_named
from quartermaster.planner.probability.sums import Sum
from quartermaster.planner.timeline.demands import Demand

_LEAF_SIZE = 32
# A sum that nobody read for this many changes is cheaper to forget than to keep up.
_BACKLOG = 256
_SERIAL_BITS = 64


class LaneKey(NamedTuple):
    cycle: Cycle
    tied: bool
    quirks: bytes


def lane_key(demand: Demand) -> LaneKey:
    cycle, offsets = demand.calendar.cycle, demand.calendar.offsets
    # A setting that a short month leaves out, or that a skipped hour moves past another, changes
    # its neighbours' reach. Demands fold together only if they share those settings.
    quirky = np.zeros(len(offsets), bool)
    gaps = zone_named(cycle.zone).gaps
    if offsets[-1] >= cycle.length or (gaps and cycle.length % DAY):
        quirky[:] = cycle.period is not None
    for opens, length in gaps:
        since = (offsets - opens) % DAY
        if ((since > 0) & (since < length)).any():
            quirky |= since <= 2 * length
    return LaneKey(cycle, demand.is_tied, offsets[quirky].tobytes())


class Origin(NamedTuple):
    """An entry's id, and which of its demands is meant."""

    entry: int
    nth: int


@dataclass(slots=True, eq=False)
class Member:
    """A demand in its lane. Neighbours by `place` (a Z-order key) have similar starts and ends."""

    origin: Origin
    lane: LaneKey
    start: int
    end: int
    place: int
    # None until it is needed, for a member that came from a snapshot.
    demand: Demand | None = None
    # Whether the pool's calibration covers its entry.
    calibrated: bool = False

    @classmethod
    def of(cls, origin: Origin, lane: LaneKey, start: int, end: int, serial: int) -> "Member":
        # Reading binary digits in base four leaves room to interleave two numbers.
        starts, ends = int(f"{max(start, 0) >> 26:b}", 4), int(f"{max(end, 0) >> 26:b}", 4)
        return cls(origin, lane, start, end, (starts << 1 | ends) << _SERIAL_BITS | serial)

    @property
    def serial(self) -> int:
        return self.place & (1 << _SERIAL_BITS) - 1


class Node:
    """A node of a binary trie: a leaf with members, or two children that first differ in `bit`."""

    def __init__(self, members: list[Member], children: list["Node"]) -> None:
        self.members, self.children = members, children
        self.place: int = (members or children)[0].place
        self.bit = (self.place ^ children[1].place).bit_length() - 1 if children else -1
        # The sum as last read, and the demands that came (+1) or went (-1) since.
        self.sum: Sum | None = None
        self.backlog: dict[Member, int] = {}
        self._measure()

    def _measure(self) -> None:
        if self.children:
            starts = [t for child in self.children for t in (child.first_start, child.last_start)]
            ends = [t for child in self.children for t in (child.first_end, child.last_end)]
        else:
            starts, ends = [m.start for m in self.members], [m.end for m in self.members]
        self.size: int = len(self.members) or sum(child.size for child in self.children)
        self.first_start: int = min(starts)
        self.last_start: int = max(starts)
        self.first_end: int = min(ends)
        self.last_end: int = max(ends)

    def _note(self, member: Member, sign: int) -> None:
        if self.sum is not None and not self.backlog.pop(member, 0):
            self.backlog[member] = sign
            # A demand that is gone and was never read cannot be taken away again.
            if len(self.backlog) > _BACKLOG or member.demand is None:
                self.sum, self.backlog = None, {}

    def adding(self, member: Member) -> "Node":
        if self.children and (member.place ^ self.place) >> self.bit > 1:
            return Node([], sorted([self, Node([member], [])], key=lambda node: node.place))
        self._note(member, +1)
        if self.children:
            side = member.place >> self.bit & 1
            self.children[side] = self.children[side].adding(member)
        else:
            self.members.append(member)
            if len(self.members) > _LEAF_SIZE:
                self._split()
        self._measure()
        return self

    def _split(self) -> None:
        members, self.members = self.members, []
        self.place = members[0].place
        self.bit = max(member.place ^ self.place for member in members).bit_length() - 1
        sides = ([m for m in members if m.place >> self.bit & 1 == side] for side in (0, 1))
        self.children = [Node(side, []) for side in sides]

    def removing(self, member: Member) -> "Node | None":
        self._note(member, -1)
        if self.children:
            side = member.place >> self.bit & 1
            if (child := self.children[side].removing(member)) is None:
                return self.children[1 - side]
            self.children[side] = child
        else:
            self.members.remove(member)
            if not self.members:
                return None
        self._measure()
        return self

    def alive(self, start: int, end: int) -> list["Node | Member"]:
        """Return the fewest pieces that hold just the members alive at some time in a span."""
        pieces: list[Node | Member] = []
        nodes = [self]
        for node in nodes:
            if node.last_start < end and node.first_end > start:
                pieces.append(node)
            elif node.first_start < end and node.last_end > start:
                pieces += [m for m in node.members if m.start < end and m.end > start]
                nodes += node.children
        return pieces


Piece = Node | Member


def edges_of(piece: Piece) -> tuple[int, ...]:
    """Return the first and the last instants at which its members start and end."""
    if isinstance(piece, Member):
        return piece.start, piece.end
    return piece.first_start, piece.last_start, piece.first_end, piece.last_end


def members_of(piece: Piece) -> Iterator[Member]:
    if isinstance(piece, Member):
        yield piece
    else:
        yield from piece.members
        for child in piece.children:
            yield from members_of(child)
