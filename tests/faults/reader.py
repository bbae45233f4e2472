"""Judges a fault run by the clients' logs and the final state. It imports nothing of the product.

A line of a log is one request, sent until it got an answer: `sent` is before its first try and
`answered` after its last, on one clock. Each AgreementId belongs to one client.
"""

import json
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from tests.reference import demand


@dataclass(frozen=True)
class Pool:
    capacity: float
    assurance: float
    correlation: float
    units: str = "units"

    @property
    def declared_correlation(self):
        return self.correlation


@dataclass(frozen=True)
class Quantity:
    points: tuple
    kind, units = "pmf", None


@dataclass
class History:
    """What a client was told about one AgreementId."""

    keys: set = field(default_factory=set)
    # The lines that made each version, and the one that ended the last.
    versions: list = field(default_factory=list)
    cancel: dict | None = None


def load(folder):
    """Read a run's folder into the arguments of `findings`."""
    pools, final = (
        json.loads((folder / name).read_text()) for name in ("pools.json", "final.json")
    )
    logs = (path.read_text().splitlines() for path in sorted(folder.glob("client-*.jsonl")))
    lines = [json.loads(line) for log in logs for line in log]
    return {name: Pool(**facts) for name, facts in pools.items()}, lines, final


def findings(pools, lines, final):
    """Return each violation as its kind and its evidence."""
    histories = _histories(lines)
    return [
        *_against_the_final_state(histories, final["agreements"]),
        *_overbookings(pools, histories),
        *_miscounts(pools, final),
    ]


def _histories(lines):
    histories = defaultdict(History)
    for line in sorted(lines, key=lambda line: line["answered"]):
        if line["outcome"] != "ok":
            continue
        history = histories[line["id"]]
        history.keys.add(line["key"])
        if line["action"] == "cancel":
            history.cancel = line
        elif line["action"] != "repeat":
            history.versions.append(line)
    return histories


def _against_the_final_state(histories, agreements):
    stored = defaultdict(list)
    for agreement in agreements:
        stored[agreement["id"]].append(agreement)
    for id in stored.keys() - histories.keys():
        yield "unacknowledged", f"{id} is stored, but its client was refused"
    for id, history in histories.items():
        if len(keys := history.keys | {agreement["key"] for agreement in stored[id]}) > 1:
            yield "doubled", f"{id} became the agreements {sorted(keys)}"
        told = [line["parts"] for line in history.versions]
        state = "Terminated" if history.cancel else "Observed"
        match [agreement for agreement in stored[id] if agreement["key"] in history.keys]:
            case []:
                yield "lost", f"{id} was acknowledged and is not stored"
            case [found, *_] if len(found["versions"]) > len(told):
                yield "doubled", f"{id} has {len(found['versions'])} versions, not {len(told)}"
            case [found, *_] if (found["state"], found["versions"]) != (state, told):
                yield "lost", f"{id} should be {state} with {told}, but is {found}"


def _overbookings(pools, histories):
    """Yield overbookings. A version holds from its acknowledgement until its end is first sent."""
    events = []
    for history in histories.values():
        for line, ending in zip(
            history.versions, [*history.versions[1:], history.cancel], strict=True
        ):
            events.append((line["answered"], True, line))
            if ending:
                events.append((ending["sent"], False, line))
    live = {}
    for moment, begins, line in sorted(events, key=lambda event: event[:2]):
        if not begins:
            del live[line["id"]]
            continue
        live[line["id"]] = line["parts"]
        parts = [part for each in live.values() for part in each]
        for name, start, end, _ in line["parts"]:
            pool = pools[name]
            for time in _steps(parts, name, start, end):
                if (need := _need(pool, parts, name, time)) > pool.capacity:
                    yield (
                        "overbooked",
                        f"at {moment}, with {line['id']}: {name} {time} needs {need}",
                    )


def _miscounts(pools, final):
    """Yield vacancies that differ from what the agreements leave: the ledger has drifted."""
    live = (each for each in final["agreements"] if each["state"] == "Observed")
    parts = [part for agreement in live for part in agreement["versions"][-1]]
    for name, start, end, free in final["vacancies"]:
        for time in _steps(parts, name, start, end):
            left = pools[name].capacity - _need(pools[name], parts, name, time)
            if abs(float(free) - left) > 1e-5:
                yield "miscounted", f"{name} offers {free} at {time}, and has {float(left)}"


def _steps(parts, name, start, end):
    """Return the times at which the pool's demand changes. All are in UTC, so they sort as text."""
    times = (time for part in parts if part[0] == name for time in part[1:3])
    return sorted({start, *(time for time in times if start < time < end)})


def _need(pool, parts, name, time):
    levels = [
        (None, None, Quantity(tuple(map(tuple, points))))
        for where, start, end, points in parts
        if where == name and start <= time < end
    ]
    return demand.needed_capacity(pool, demand.total(pool, levels))


def main(folder):
    found = findings(*load(folder))
    for kind, evidence in found[:50]:
        print(f"{kind}: {evidence}")
    counts = Counter(kind for kind, _ in found)
    kinds = "lost", "doubled", "overbooked", "unacknowledged", "miscounted"
    print(", ".join(f"{counts[kind]} {kind}" for kind in kinds))
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
