"""Serialising a register's lanes: the trees and their largest sums, without the demands."""

import heapq
import io
import json
from collections.abc import Iterator, Mapping
from dataclasses import astuple
from itertools import islice, repeat
from typing import Any

import numpy as np

from quartermaster.model.time.calendars import Cycle
from quartermaster.model.time.instants import Ints
from quartermaster.planner.probability.cache import SumCache
from quartermaster.planner.probability.sums import Sum
from quartermaster.planner.timeline.lanes import LaneKey, Member, Node, Origin

# A snapshot is only a cache. Raise this whenever rows, lanes or the way parts compile change.
FORMAT = 5
_SUM_BYTES = 16 << 20
# Fewer members than this are quick to read again.
_WORTH_A_SUM = 128
_FORK = -1


def write_arrays(header: object, arrays: list[Ints]) -> bytes:
    stream = io.BytesIO()
    stream.write(json.dumps(header).encode() + b"\n")
    for array in arrays:
        np.save(stream, array)
    return stream.getvalue()


def read_arrays(data: bytes) -> tuple[dict[str, Any], Iterator[Ints]]:
    stream = io.BytesIO(data)
    return json.loads(stream.readline()), (np.load(stream) for _ in repeat(None))


def pack(lanes: Mapping[LaneKey, Node], cache: SumCache) -> tuple[list[object], list[Ints]]:
    summed = _largest_nodes(list(lanes.values()), cache)
    arrays: list[Ints] = []
    for root in lanes.values():
        nodes = list(_in_order(root))
        members = [(*m.origin, m.start, m.end, m.serial) for node in nodes for m in node.members]
        shape = [(len(node.members) or _FORK, node in summed) for node in nodes]
        arrays += [np.array(members), np.array(shape)]
        for node in nodes:
            if total := summed.get(node):
                arrays += [total.offsets, total.counts, total.deltas, total.base]
    return [[*astuple(key.cycle), key.tied, key.quirks.hex()] for key in lanes], arrays


def unpack(keys: list[list[Any]], arrays: Iterator[Ints]) -> dict[LaneKey, Node]:
    def node(key: LaneKey, members: Iterator[list[int]], shape: Iterator[list[int]]) -> Node:
        size, has_sum = next(shape)
        total = Sum(*islice(arrays, 4)) if has_sum else None
        if size == _FORK:
            built = Node([], [node(key, members, shape), node(key, members, shape)])
        else:
            leaf = [Member.of(Origin(*m[:2]), key, *m[2:]) for m in islice(members, size)]
            built = Node(leaf, [])
        built.sum = total
        return built

    lanes = [
        LaneKey(Cycle(period, zone), tied, bytes.fromhex(quirks))
        for period, zone, tied, quirks in keys
    ]
    return {
        key: node(key, iter(next(arrays).tolist()), iter(next(arrays).tolist())) for key in lanes
    }


def _in_order(node: Node) -> Iterator[Node]:
    stack = [node]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.children)


def _largest_nodes(roots: list[Node], cache: SumCache) -> dict[Node, Sum]:
    queue = [(-root.size, id(root), root) for root in roots]
    heapq.heapify(queue)
    chosen, room = {}, _SUM_BYTES
    while queue and room > 0 and (node := heapq.heappop(queue)[2]).size >= _WORTH_A_SUM:
        chosen[node] = cache.sum_of(node)
        room -= chosen[node].deltas.nbytes
        for child in node.children:
            heapq.heappush(queue, (-child.size, id(child), child))
    return chosen
