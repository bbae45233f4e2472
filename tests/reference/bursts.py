"""Who gets which assured burst in a pool, in whole units. It knows nothing of best effort.

Each part has one PMF at a time. Times are seconds, and amounts are above the part's floor.
"""

from collections import defaultdict
from dataclasses import dataclass, field

WINDOW, NOTHING = 28 * 86400, 1e-6


@dataclass
class Layer:
    bottom: float
    top: float
    share: float
    # The most seconds that it can have, and how many it has.
    full: float
    left: float
    is_spent: bool = False
    has_run_out: bool = False

    @property
    def least(self):
        """What must be left for it to be assured."""
        if self.is_spent:
            return 2 * NOTHING
        return min(max(self.full / 4, 5), 3600) if self.has_run_out else 5


@dataclass(eq=False)
class Tenancy:
    tenant: str
    end: float = 0
    layers: list[Layer] = field(default_factory=list)
    demand: float = 0
    assured: float = 0
    granted: int = 0
    # When each unit of its assured demand came.
    arrivals: list[float] = field(default_factory=list)

    @property
    def owed(self):
        return min(self.demand, self.assured)

    @property
    def mean(self):
        return sum((layer.top - layer.bottom) * layer.share for layer in self.layers)


class AssuredPool:
    def __init__(self, room):
        """`room` is what the floors leave."""
        self.room, self.now, self.parts = room, 0, {}
        self.debts = defaultdict(float)

    def book(self, name, tenant, points, end):
        self.parts[name] = Tenancy(tenant)
        self.redeclare(name, points, end)

    def redeclare(self, name, points, end):
        self.shorten(name, self.now)
        part, (floor, _) = self.parts[name], points[0]
        part.end, part.layers = end, []
        for nth in range(1, len(points)):
            share = sum(probability for _, probability in points[nth:])
            full = share * min(end - self.now, WINDOW)
            bottom, top = points[nth - 1][0] - floor, points[nth][0] - floor
            part.layers.append(Layer(bottom, top, share, full, full))

    def shorten(self, name, end):
        """Only for a part with at most 28 days to go."""
        part = self.parts[name]
        for layer in part.layers:
            layer.left -= layer.share * (part.end - end)
            self.debts[part.tenant] -= min(layer.left, 0) * (layer.top - layer.bottom)
            layer.left = max(layer.left, 0)
        part.end = end

    def decide(self, keeping=()):
        """Serve each unit of assured demand in the order in which it came.

        Those that want more than their allowance come last. Tenants in `keeping` never do.
        """
        self.parts = {name: part for name, part in self.parts.items() if part.end > self.now}
        for part in self.parts.values():
            self._repay(part)
            self._assure(part)
            owed, has = int(part.owed), min(part.granted, int(part.owed))
            part.arrivals = [*part.arrivals, *[self.now] * (owed - len(part.arrivals))][:owed]
            part.granted = has
        free, parts = self.room, list(self.parts.values())
        within = [part for part in parts if part.demand <= part.assured or part.tenant in keeping]
        for group in (within, [part for part in parts if part not in within]):
            if (running := sum(part.granted for part in group)) > free:
                for part in group:
                    # What is taken away joins the part's oldest demand that waits.
                    had, part.granted = part.granted, part.granted * free // running
                    since = [*part.arrivals, self.now][had]
                    part.arrivals[part.granted : had] = [since] * (had - part.granted)
            free -= sum(part.granted for part in group)
            queue = [(t, n) for n, part in enumerate(group) for t in part.arrivals[part.granted :]]
            for _, nth in sorted(queue)[:free]:
                group[nth].granted, free = group[nth].granted + 1, free - 1

    def advance(self, until):
        """Go on to `until`, or to when an allowance runs out or returns. Returns the seconds."""
        rates = []
        for part in self.parts.values():
            refills = self.now < part.end - WINDOW
            until = min(until, part.end - WINDOW * refills)
            for layer in part.layers:
                rates.append((layer, rate := layer.share * refills - layer.is_spent))
                if rate < 0:
                    until = min(until, self.now - layer.left / rate)
                elif rate > 0 and layer.has_run_out:
                    until = min(until, self.now + (layer.least - layer.left) / rate)
        seconds, self.now = until - self.now, until
        for layer, rate in rates:
            layer.left = min(layer.left + rate * seconds, layer.full)
        return seconds

    def _repay(self, part):
        whole = sum(layer.left * (layer.top - layer.bottom) for layer in part.layers)
        if (paid := min(self.debts[part.tenant], whole)) > 0:
            self.debts[part.tenant] -= paid
            for layer in part.layers:
                layer.left *= 1 - paid / whole

    def _assure(self, part):
        part.assured = 0
        for layer in part.layers:
            is_next = part.assured == layer.bottom
            is_wanted = is_next and part.demand > layer.bottom
            layer.has_run_out &= is_wanted
            holds = is_next and layer.left + NOTHING >= layer.least
            layer.is_spent, layer.has_run_out = is_wanted and holds, is_wanted and not holds
            part.assured = layer.top if holds else part.assured
