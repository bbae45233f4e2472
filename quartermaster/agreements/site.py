"""A site: its database, and a cache of each pool's ledger."""

import secrets
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

from quartermaster.model.errors import InvalidOffer, did_you_mean
from quartermaster.model.parts import Part
from quartermaster.model.pools import Pool
from quartermaster.planner.ledger import Ledger, Trial
from quartermaster.planner.placement import place
from quartermaster.store.database import Database, Records
from quartermaster.store.entries import Entry


@dataclass
class _CachedLedger:
    lock: threading.Lock = field(default_factory=threading.Lock)
    ledger: Ledger | None = None
    version: int = 0

    def catch_up(self, pool: Pool, version: int, records: Records) -> Ledger:
        # Put back only once it is whole, so that a failure here leaves nothing half done.
        ledger, self.ledger = self.ledger, None
        if ledger is None or ledger.pool != pool or version < self.version:
            ledger = ledger_from(records, pool)
        elif version > self.version:
            for id, entry in records.entries.changed(pool.name, self.version):
                if entry:
                    ledger.add(id, entry.part, entry.tenant)
                else:
                    ledger.remove(id)
        self.ledger, self.version = ledger, version
        return ledger


def ledger_from(records: Records, pool: Pool) -> Ledger:
    ledger = Ledger(pool)
    for entry in records.entries.all(pool.name):
        ledger.add(entry.id, entry.part, entry.tenant)
    return ledger


class Work:
    """A transaction that holds its pools' locks and keeps their ledgers in step with its writes."""

    def __init__(self, records: Records) -> None:
        self.records = records
        self.ledgers: dict[str, Ledger] = {}
        self._open: dict[str, tuple[_CachedLedger, Trial]] = {}

    def open(self, pool: Pool, version: int, cached: _CachedLedger, stack: ExitStack) -> None:
        stack.enter_context(cached.lock)
        ledger = self.ledgers[pool.name] = cached.catch_up(pool, version, self.records)
        self._open[pool.name] = cached, stack.enter_context(ledger.trial())

    def expire(self, now: datetime) -> None:
        for name, ledger in self.ledgers.items():
            for id in self.records.entries.expire(name, now):
                ledger.remove(id)

    def place(self, parts: Sequence[Part], tenant: str) -> Mapping[int, Part]:
        """Take capacity for all the parts, or raise NoCapacity. `record` then stores that."""
        for part in parts:
            if part.pool not in self.ledgers:
                known = [pool.name for pool in self.records.pools.all()]
                raise InvalidOffer(
                    f'Part "{part.name}": the pool "{part.pool}" is unknown. '
                    f"This site has: {', '.join(known) or 'none'}.{did_you_mean(part.pool, known)}"
                )
        return place(self.ledgers, {secrets.randbits(63): part for part in parts}, tenant)

    def record(
        self, placed: Mapping[int, Part], tenant: str, owner: str, until: datetime | None
    ) -> None:
        entries = [Entry(id, tenant, part) for id, part in placed.items()]
        self.records.entries.add(entries, owner, until)

    def release(self, owner: str) -> None:
        for id, pool in self.records.entries.release(owner):
            self.ledgers[pool].remove(id)

    def commit(self) -> None:
        versions = {
            name: self.records.entries.log(name, cached.version, list(trial.before))
            for name, (cached, trial) in self._open.items()
            if trial.before
        }
        self.records.commit()
        for name, version in versions.items():
            cached, trial = self._open[name]
            cached.version, trial.kept = version, True


class Site:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._ledgers: dict[str, _CachedLedger] = {}

    @classmethod
    def open(cls, database_url: str) -> Self:
        return cls(Database(database_url))

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def check(self) -> None:
        """Raises Unavailable unless the database answers."""
        with self.reading() as records:
            records.pools.all()

    def reading(self) -> AbstractContextManager[Records]:
        return self._database.reading()

    @contextmanager
    def transaction(self, pools: Collection[str], now: datetime) -> Iterator[Work]:
        """Unless it commits, neither the database nor a ledger changes."""
        with self._database.writing() as records, ExitStack() as stack:
            work = Work(records)
            for pool, version in records.pools.lock(pools):
                work.open(
                    pool, version, self._ledgers.setdefault(pool.name, _CachedLedger()), stack
                )
            work.expire(now)
            yield work

    def writing(self) -> AbstractContextManager[Records]:
        """A transaction that touches no ledger."""
        return self._database.writing()
