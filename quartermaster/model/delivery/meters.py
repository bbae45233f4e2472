"""How a pool's demand is measured where no back end does it."""

from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True, kw_only=True)
class PrometheusMeter:
    url: str
    query: str
    every: timedelta = timedelta(seconds=30)
