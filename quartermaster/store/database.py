"""Connections and transactions, on SQLite or PostgreSQL."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, exc, make_url

from quartermaster.model.errors import InvalidSite, Unavailable
from quartermaster.model.log_events import LogEvent
from quartermaster.store import schema
from quartermaster.store.accounts.accounts import AccountRepository
from quartermaster.store.accounts.audit import AuditRepository
from quartermaster.store.accounts.memberships import MembershipRepository
from quartermaster.store.accounts.oidc_subjects import OidcSubjectRepository
from quartermaster.store.accounts.sessions import SessionRepository
from quartermaster.store.accounts.signing_keys import SigningKeyRepository, site_keys
from quartermaster.store.accounts.tokens import TokenRepository
from quartermaster.store.admin.clock import ClockRepository
from quartermaster.store.admin.retention import RetentionRepository
from quartermaster.store.admin.settings import SettingsRepository
from quartermaster.store.admin.statistics import StatisticsRepository
from quartermaster.store.agreements.agreements import AgreementRepository
from quartermaster.store.agreements.history import HistoryRepository
from quartermaster.store.agreements.idle_notices import IdleNoticeRepository
from quartermaster.store.agreements.negotiations import NegotiationRepository
from quartermaster.store.agreements.queue import QueueRepository
from quartermaster.store.agreements.tickets import TicketRepository
from quartermaster.store.billing.bank import BankRepository
from quartermaster.store.billing.best_effort import BestEffortRepository
from quartermaster.store.billing.bids import BidRepository
from quartermaster.store.broker.sub_agreements import SubAgreementRepository
from quartermaster.store.capacity.calibrations import CalibrationRepository
from quartermaster.store.capacity.degradations import DegradationRepository, RankedEntryRepository
from quartermaster.store.capacity.entries import EntryRepository
from quartermaster.store.capacity.maintenance import MaintenanceRepository
from quartermaster.store.capacity.pools import PoolRepository
from quartermaster.store.delivery.allotments import AllotmentRepository
from quartermaster.store.delivery.bursts import BurstRepository
from quartermaster.store.delivery.node_health import NodeHealthRepository
from quartermaster.store.delivery.verdicts import VerdictRepository
from quartermaster.store.engines.dialect import Dialect
from quartermaster.store.engines.fence import fence_off
from quartermaster.store.engines.sqlite import Sqlite
from quartermaster.store.key_file import KeyFile
from quartermaster.store.notifications.contacts import ContactRepository
from quartermaster.store.notifications.outbox import OutboxRepository
from quartermaster.store.notifications.personal import PersonalOutboxRepository
from quartermaster.store.notifications.subscriptions import SubscriptionRepository
from quartermaster.store.replies import ReplyRepository
from quartermaster.store.usage.consumption import ConsumptionRepository
from quartermaster.store.usage.samples import SampleRepository
from quartermaster.store.write_probe import WriteProbe

log = logging.getLogger(__name__)

# How long a request waits for a lock or a connection before it is told to try again.
_WAIT_SECONDS = 30


def sqlite_url(data_dir: Path) -> str:
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidSite(f"Cannot use {data_dir} as the data folder: {error.strerror}.") from None
    return str(URL.create("sqlite", database=str(data_dir.resolve() / "quartermaster.db")))


class Repositories:
    """The repositories of one transaction, which rolls back unless it is told to commit."""

    def __init__(self, connection: Connection, key_file: KeyFile) -> None:
        # For the modules of store/ only: SQL ends there.
        self.connection = connection
        self.accounts = AccountRepository(connection)
        self.memberships = MembershipRepository(connection)
        self.agreements = AgreementRepository(connection)
        self.history = HistoryRepository(connection)
        self.idle_notices = IdleNoticeRepository(connection)
        self.audit = AuditRepository(connection)
        self.keys = SigningKeyRepository(connection, key_file)
        self.entries = EntryRepository(connection)
        self.negotiations = NegotiationRepository(connection)
        self.outbox = OutboxRepository(connection)
        self.personal_outbox = PersonalOutboxRepository(connection)
        self.contacts = ContactRepository(connection)
        self.settings = SettingsRepository(connection)
        self.pools = PoolRepository(connection)
        self.calibrations = CalibrationRepository(connection)
        self.usage = SampleRepository(connection)
        self.allotments = AllotmentRepository(connection)
        self.subscriptions = SubscriptionRepository(connection)
        self.verdicts = VerdictRepository(connection)
        self.retention = RetentionRepository(connection)
        self.statistics = StatisticsRepository(connection)
        self.ranked_entries = RankedEntryRepository(connection)
        self.degradations = DegradationRepository(connection)
        self.maintenance = MaintenanceRepository(connection)
        self.node_health = NodeHealthRepository(connection)
        self.sub_agreements = SubAgreementRepository(connection)
        self.queue = QueueRepository(connection)
        self.tickets = TicketRepository(connection)
        self.consumption = ConsumptionRepository(connection)
        self.bank = BankRepository(connection)
        self.bids = BidRepository(connection)
        self.bursts = BurstRepository(connection)
        self.best_effort = BestEffortRepository(connection)
        self.sessions = SessionRepository(connection)
        self.oidc_subjects = OidcSubjectRepository(connection)
        self.tokens = TokenRepository(connection)
        self.replies = ReplyRepository(connection)
        self.clock = ClockRepository(connection)
        self.commit = connection.commit


class Database:
    def __init__(
        self, url: str, wait_seconds: float = _WAIT_SECONDS, *, migrate: bool = True
    ) -> None:
        """Open the database. Without `migrate` an older one stays as it is, for a backup."""
        self._dialect = _dialect_of(url, wait_seconds)
        self._probe = WriteProbe(self._dialect)
        self._key_file = KeyFile.of(self._dialect.engine.url)
        try:
            if migrate:
                self._migrate()
        except (InvalidSite, Unavailable):
            self.close()
            raise

    def close(self) -> None:
        """Close all connections, as before a fork. A later use opens new ones."""
        self._dialect.close()

    def check(self) -> None:
        """Raise Unavailable unless the database answers, takes writes and has our schema."""
        with self.reading() as records:
            if not schema.exists(records.connection):
                raise Unavailable(schema.REPLACED)
            schema.require_current(records.connection)
        with _retryable():
            self._probe.check()

    def reading(self) -> AbstractContextManager[Repositories]:
        """Open a connection on which each statement sees what is committed by then."""
        return self._records(self._dialect.reading)

    @contextmanager
    def writing(self) -> Iterator[Repositories]:
        """Open a write transaction, unless a newer release has migrated the database."""
        with self._records(self._dialect.writing) as records:
            schema.require_current(records.connection)
            try:
                yield records
            except exc.DBAPIError as error:
                self._probe.note_failure(error)
                raise

    def snapshot(self) -> AbstractContextManager[Repositories]:
        """Open a read-only view of the database as it is now, which sees no later commit."""
        return self._records(self._dialect.snapshot)

    def leading(self, task: str) -> AbstractContextManager[Callable[[], bool]]:
        """Elect one leader for a task. Yield a function that says whether this block leads now.

        The function takes the lead if it is free, never waits for its holder, and says no while the
        database is down. The lead is given up when the block ends or the process dies; on
        PostgreSQL also when the process has asked about none of its tasks for half a minute.
        """
        return self._dialect.leading(task)

    @contextmanager
    def _records(
        self, connect: Callable[[], AbstractContextManager[Connection]]
    ) -> Iterator[Repositories]:
        with _retryable(), connect() as connection:
            yield Repositories(connection, self._key_file)

    def _migrate(self) -> None:
        with self.reading() as records:
            if schema.is_current(records.connection) and not records.keys.plain_keys():
                return
        with self._records(self._dialect.migrating) as records:
            # Another process may have had its turn first.
            if not schema.is_current(records.connection):
                former = schema.revision_of(records.connection)
                schema.migrate(records.connection)
                fence_off(records.connection, former)
            had_plain_key = records.keys.encrypt_plain_keys()
            records.commit()
        if had_plain_key:
            with _retryable():
                self._dialect.erase_deleted(site_keys.name)


def without_password(url: str) -> str:
    """Return a valid database URL with its password hidden."""
    return str(make_url(url).difference_update_query(["password", "sslpassword"]))


def holds_site(url: str) -> bool:
    """Return whether the database has a site's tables, without creating or changing anything."""
    with closing(_dialect_of(url, _WAIT_SECONDS)) as dialect, _retryable():
        return dialect.holds_site()


@contextmanager
def _retryable() -> Iterator[None]:
    try:
        yield
    except (exc.IntegrityError, exc.ProgrammingError):
        raise
    except (exc.DBAPIError, exc.TimeoutError) as error:
        log.error(LogEvent("database_unavailable", message=getattr(error, "orig", error)))
        raise Unavailable("The site's database did not answer. Try again shortly.") from error


def _dialect_of(text: str, wait_seconds: float) -> Dialect:
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        url = URL.create("unknown")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return Sqlite(url, wait_seconds)
    if url.drivername.partition("+")[0] not in ("postgres", "postgresql"):
        raise InvalidSite(
            "The database URL must look like postgresql://USER@HOST/NAME or sqlite:///FILE."
        )
    try:
        from quartermaster.store.engines.postgres import Postgres
    except ImportError:
        raise InvalidSite('PostgreSQL needs its driver: install the "postgres" extra.') from None
    return Postgres(url, wait_seconds)
