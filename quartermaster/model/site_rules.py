"""The rules that a site's settings and pools must satisfy together before they are applied.

They are not checked on construction, so that a stricter rule never makes stored settings
unreadable.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from urllib.parse import urlsplit

from quartermaster.model.billing.prices import Auction
from quartermaster.model.delivery.enforcement import Setup
from quartermaster.model.delivery.meters import PrometheusMeter
from quartermaster.model.errors import InvalidOffer, InvalidRequest, InvalidSite, unknown_pool
from quartermaster.model.limits import check_identifier
from quartermaster.model.peers import Brokering
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.model.sharing import Policy, Quota, Sharing, Sla
from quartermaster.model.units import conversion

# Each peer is asked in a thread of its own.
_MAX_PEERS = 64
_MAX_DEPTH = 8
# A client gives up after 30 seconds, and a booking asks and then commits.
_MIN_DEADLINE, _MAX_DEADLINE = timedelta(milliseconds=100), timedelta(seconds=25)
MAX_SETUP_TIME = timedelta(days=30)
# A meter's answer stands for little longer than the upper one.
_MIN_EVERY, _MAX_EVERY = timedelta(seconds=1), timedelta(minutes=5)
# Thirds that were rounded by a float still add up to a whole.
_WHOLE = 1 + 1e-9


@contextmanager
def errors_at(place: object) -> Iterator[None]:
    """Raise any input error as InvalidSite, prefixed with its place: a key, or a file's line."""
    try:
        yield
    except (InvalidSite, InvalidRequest) as error:
        raise InvalidSite(f"{place}: {error}") from None


def check_settings(settings: Settings, pools: Sequence[Pool]) -> None:
    """Raise InvalidSite unless a site with these pools can have these settings."""
    tariff, peers, credits = settings.tariff, settings.brokering.peers, settings.credits.currency
    if tariff.bank and peers:
        raise InvalidSite("A broker keeps no bank: its peers charge it. Drop [bank] or [peers].")
    if tariff.bank and credits and credits.upper() != (tariff.currency or "").upper():
        raise InvalidSite("The bank pays credits, so guarantees.currency must be market.currency.")
    capacities = {pool.name: pool.capacity for pool in pools}
    for name, auction in tariff.auctions.items():
        _check_auction(f"pools.{name}.auction", auction, capacities.get(name, 0))
    for name, setup in settings.enforcement.items():
        _check_setup(f"pools.{name}.enforcement", setup)
    for pool in pools:
        if meter := settings.meters.get(pool.name):
            with errors_at(f"pools.{pool.name}.meter"):
                _check_meter(meter, pool, settings.enforcement.get(pool.name))
    _check_brokering(settings.brokering)
    _check_sharing(settings.sharing, None if peers else pools)


def _check_auction(table: str, auction: Auction, capacity: float) -> None:
    if not 0 < auction.size <= capacity:
        raise InvalidSite(f"{table}.size must be above 0 and at most the capacity.")
    if auction.size % 1:
        raise InvalidSite(
            f"{table}.size must be a whole number, since bids get whole units. For finer shares, "
            "give the pool smaller units."
        )
    if not (auction.lease_multiple.is_finite() and 1 <= auction.lease_multiple <= 1000):
        raise InvalidSite(f"{table}.lease_multiple must be from 1 to 1000.")


def _check_setup(table: str, setup: Setup) -> None:
    for key, value in vars(setup).items():
        least = timedelta(seconds=1 if key == "clean_up_limit" else 0)
        if isinstance(value, timedelta) and not least <= value <= MAX_SETUP_TIME:
            span = f"{least.seconds} seconds to {MAX_SETUP_TIME.days} days"
            raise InvalidSite(f"{table}: {key} must be from {span}.")


def _check_meter(meter: PrometheusMeter, pool: Pool, setup: Setup | None) -> None:
    if setup and setup.is_self_service:
        raise InvalidSite(f"A {setup.kind} back end measures its pool itself. Remove the meter.")
    if not is_http_url(meter.url) or set(meter.url) & set("?#"):
        raise InvalidSite(
            "url is not valid. Write it like https://host:9090, with no user, password or query."
        )
    if not _MIN_EVERY <= meter.every <= _MAX_EVERY:
        raise InvalidSite("every must be from 1s to 5m.")
    if meter.part_label and not meter.agreement_label:
        raise InvalidSite("part_label needs agreement_label, since parts' names repeat. Add it.")
    if bool(meter.user) != bool(meter.password_file):
        raise InvalidSite("user and password_file go together. Give both.")
    if meter.user and meter.token_file:
        raise InvalidSite("Give token_file, or user and password_file, but not both.")
    if meter.ca_file and urlsplit(meter.url).scheme != "https":
        raise InvalidSite("ca_file needs a url that starts with https.")
    try:
        conversion(meter.units, pool.units)
    except InvalidOffer as error:
        raise InvalidSite(str(error)) from None


def is_http_url(text: str) -> bool:
    """Return whether it is an HTTP or HTTPS address with a host, and no user or password."""
    try:
        url = urlsplit(text)
        has_host = bool(url.hostname) and url.port != 0 and "@" not in url.netloc
    except ValueError:
        return False
    is_plain = text.isascii() and text.isprintable() and " " not in text
    return url.scheme in ("http", "https") and has_host and is_plain


def _check_brokering(brokering: Brokering) -> None:
    if not _MIN_DEADLINE <= brokering.deadline <= _MAX_DEADLINE:
        raise InvalidSite('broker.deadline must be from 0.1 to 25 seconds. Write it like "PT5S".')
    if not 1 <= brokering.depth <= _MAX_DEPTH:
        raise InvalidSite(f"broker.depth must be from 1 to {_MAX_DEPTH}.")
    if len(brokering.peers) > _MAX_PEERS:
        raise InvalidSite(f"The limit is {_MAX_PEERS} peers. Put some behind another broker.")
    for name in brokering.peers:
        check_identifier(name, "The peer name")


def _check_sharing(sharing: Sharing, pools: Sequence[Pool] | None) -> None:
    for tenant, consumer in sharing.members.items():
        with errors_at(f"tenants.{tenant}.member_of"):
            check_consumer(consumer)
    slas = [(f"slas[{nth}]", sla) for nth, sla in enumerate(sharing.slas, 1)]
    for place, sla in slas:
        with errors_at(place):
            check_pool_name(sla.pool, pools)
            check_sla(sla)
    check_together(slas)
    check_quotas(((f"quotas[{nth}]", quota) for nth, quota in enumerate(sharing.quotas, 1)), pools)


def check_consumer(name: str) -> None:
    for step in name.split("/"):
        check_identifier(step, "The name")


def check_pool_name(name: str, pools: Sequence[Pool] | None) -> None:
    """Refuse an unknown pool. `pools` is None at a broker, whose rules may name a peer's pools."""
    check_identifier(name, "The pool name")
    if pools is not None and name not in (names := [pool.name for pool in pools]):
        raise InvalidSite(str(unknown_pool(name, names)))


def check_sla(sla: Sla) -> None:
    check_consumer(sla.consumer)
    if sla.burst.share < sla.epoch.share:
        raise InvalidSite(
            f"The burst share ({sla.burst}) is below the epoch share ({sla.epoch}). "
            "Raise it, or swap the two."
        )
    if sla.burst.interval > sla.epoch.interval:
        raise InvalidSite(
            f"The burst ({sla.burst}) is longer than the epoch ({sla.epoch}). "
            "Shorten it, or swap the two."
        )


def check_together(slas: Iterable[tuple[object, Sla]]) -> None:
    """Refuse a repeated SLA, and a provider that gives out over 100%. Each comes with its place."""
    first: dict[tuple[str, str], object] = {}
    given: dict[tuple[str, str], float] = defaultdict(float)
    for place, sla in slas:
        if earlier := first.get((sla.pool, sla.consumer)):
            raise InvalidSite(
                f'{place}: "{sla.consumer}" already has a share of "{sla.pool}", at {earlier}. '
                "Keep one of the two."
            )
        first[sla.pool, sla.consumer] = place
        if sla.policy is not Policy.NO_LIMIT:
            given[sla.pool, sla.provider] += sla.epoch.share
        if (total := given[sla.pool, sla.provider]) > _WHOLE:
            provider = f'"{sla.provider}"' if sla.provider else "the site"
            raise InvalidSite(
                f'{place}: With this rule, {provider} gives out {total * 100:.10g}% of "{sla.pool}"'
                ". Lower its epoch shares until they add up to at most 100%."
            )


def check_quotas(quotas: Iterable[tuple[object, Quota]], pools: Sequence[Pool] | None) -> None:
    """Refuse a quota with a bad name, or one that is repeated. Each comes with its place."""
    first: dict[object, object] = {}
    for place, quota in quotas:
        with errors_at(place):
            check_consumer(quota.tenant)
            check_pool_name(quota.pool, pools)
            # A daily and a weekly limit can stand together.
            for limit in filter(None, [quota.peak is not None and "peak", quota.window]):
                if earlier := first.get(key := (quota.tenant, quota.pool, limit)):
                    raise InvalidSite(
                        f'"{quota.tenant}" already has such a quota in "{quota.pool}", at '
                        f"{earlier}. Keep one of the two."
                    )
                first[key] = place
