"""Seeded usage histories of a known shape."""

from datetime import UTC, datetime

import numpy as np

from quartermaster.forecast.history import History
from quartermaster.model.time.instants import DAY, to_instant

MONDAY = datetime(2026, 6, 1, tzinfo=UTC)


def made_up(
    machines: int,
    days: int = 30,
    *,
    office_hours: float = 1,
    weekend: float = 1,
    growth: float = 0,
    shared_noise: float = 0,
    samples_a_day: int = 288,
    seed: int = 0,
) -> History:
    """Generate hourly log-normal noise times the given factors. `growth` is in a month."""
    random = np.random.default_rng(seed)
    ticks = np.arange(days * samples_a_day)
    day, hour = ticks / samples_a_day, ticks * 24 // samples_a_day
    level = (1 + growth) ** (day / 30.44) * random.lognormal(0, shared_noise, days * 24)[hour]
    level *= np.where((hour % 24 >= 9) & (hour % 24 < 17), office_hours, 1)
    level *= np.where(day % 7 >= 5, weekend, 1)
    noise = random.lognormal(0, 0.3, (days * 24, machines))[hour]
    noise *= random.lognormal(0, 0.1, noise.shape)
    usage = level[:, None] * noise * random.uniform(0.5, 2, machines)
    instants = to_instant(MONDAY) + ticks * (DAY // samples_a_day)
    return History(instants, tuple(f"vm{n}" for n in range(machines)), usage.round(3))
