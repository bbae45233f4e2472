"""The settings that an operator makes for the whole site."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from urllib.parse import unquote, urlsplit

from quartermaster.model.accounts import Account, Role
from quartermaster.model.agreements.idleness import IdleRelease
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.delivery.enforcement import Setup
from quartermaster.model.delivery.guarantees import CreditRule
from quartermaster.model.delivery.meters import PrometheusMeter
from quartermaster.model.errors import InvalidSite
from quartermaster.model.notices import NoticeSettings
from quartermaster.model.oidc import OidcSetup
from quartermaster.model.peers import Brokering
from quartermaster.model.sharing import Sharing

# So that a slip such as "90m" for "90d" cannot erase history before anyone notices.
_MIN_RETENTION = timedelta(days=7)
# Requests a second. Twice what one client can book without a pause.
DEFAULT_RATE = 300
# A broker's account carries all of its tenants.
_BROKER_RATE = 10 * DEFAULT_RATE


@dataclass(frozen=True, kw_only=True)
class Retention:
    """How long old rows are kept. None is for ever."""

    # Counted from an agreement's end.
    agreements: timedelta | None = None
    audit: timedelta | None = None
    usage: timedelta | None = None

    def __post_init__(self) -> None:
        for name, length in vars(self).items():
            if length is not None and length < _MIN_RETENTION:
                raise InvalidSite(
                    f"retention.{name} must be at least {_MIN_RETENTION.days} days, written like "
                    '"400d". Leave it out to keep them for ever.'
                )


@dataclass(frozen=True, kw_only=True)
class Allowance:
    """The limits on one tenant's negotiations and holds."""

    # Open at once.
    negotiations: int = 200
    # In one negotiation.
    rounds: int = 20
    # Acceptable offers that hold capacity at once.
    holds: int = 50
    hold_time: timedelta = timedelta(minutes=5)
    # How much of any hour the tenant may spend with holds that it does not commit.
    idle_holding: timedelta = timedelta(minutes=30)

    def __post_init__(self) -> None:
        for name in ("negotiations", "rounds", "holds"):
            if getattr(self, name) < 1:
                raise InvalidSite(f"The negotiation limit {name} must be 1 or more.")
        for name in ("hold_time", "idle_holding"):
            if not timedelta(0) < getattr(self, name) <= timedelta(days=1):
                raise InvalidSite(f"The negotiation limit {name} must be above 0 and at most P1D.")


@dataclass(frozen=True, kw_only=True)
class Settings:
    allowance: Allowance = field(default_factory=Allowance)
    # By tenant, in place of the one above.
    allowances: Mapping[str, Allowance] = field(default_factory=dict)
    require_signatures: bool = False
    # Requests a second for each account, at each server; None is the default for its role.
    rate_limit: float | None = None
    # By account, in place of the one above.
    rate_limits: Mapping[str, float] = field(default_factory=dict)
    # The site calls only these URLs, and those below their paths.
    callback_urls: tuple[str, ...] = ()
    # By tenant; 0 if not given. When demand passes capacity, the higher is served first.
    priorities: Mapping[str, int] = field(default_factory=dict)
    # By pool. One that is not listed is not enforced.
    enforcement: Mapping[str, Setup] = field(default_factory=dict)
    # By pool, where demand is measured if no back end does it.
    meters: Mapping[str, PrometheusMeter] = field(default_factory=dict)
    # By pool. One that is not listed releases nothing.
    idle_release: Mapping[str, IdleRelease] = field(default_factory=dict)
    credits: CreditRule = field(default_factory=CreditRule)
    sharing: Sharing = field(default_factory=Sharing)
    tariff: Tariff = field(default_factory=Tariff)
    brokering: Brokering = field(default_factory=Brokering)
    oidc: OidcSetup | None = None
    retention: Retention = field(default_factory=Retention)
    notices: NoticeSettings = field(default_factory=NoticeSettings)

    def __post_init__(self) -> None:
        for url in self.callback_urls:
            if _url_parts(url) is None:
                raise InvalidSite(
                    f"The callback URL {url!r} is not valid. Write it like https://host/path."
                )

        if not all(
            rate is None or rate > 0 for rate in (self.rate_limit, *self.rate_limits.values())
        ):
            raise InvalidSite("A rate limit must be above 0. Leave it out for the default.")

    @property
    def named_tenants(self) -> set[str]:
        """The accounts that have a rule of their own, without groups that have members."""
        sharing, bank = self.sharing, self.tariff.bank
        bound = {*(q.tenant for q in sharing.quotas), *(sla.consumer for sla in sharing.slas)}
        groups = {part for path in sharing.members.values() for part in (path, path.split("/")[0])}
        return (bound - groups).union(
            sharing.members,
            self.allowances,
            self.priorities,
            self.rate_limits,
            self.tariff.currencies,
            bank.fundings if bank else (),
            *(setup.identities for setup in self.enforcement.values()),
            *(channel.tenants for channel in self.notices.channels.values()),
        )

    def rate_of(self, account: Account) -> float:
        default = _BROKER_RATE if account.role is Role.BROKER else DEFAULT_RATE
        return self.rate_limits.get(account.name) or self.rate_limit or default

    def allowance_of(self, tenant: str) -> Allowance:
        return self.allowances.get(tenant, self.allowance)

    def may_call(self, url: str) -> bool:
        parts = _url_parts(url)
        allowed = filter(None, map(_url_parts, self.callback_urls))
        return parts is not None and any(parts[: len(root)] == root for root in allowed)


def _url_parts(url: str) -> tuple[str, ...] | None:
    """Split into scheme, host, port and path segments. None if invalid or ambiguous to parsers."""
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
    except (ValueError, KeyError):
        return None
    segments = [segment for segment in unquote(parts.path).split("/") if segment]
    plain = url.isascii() and url.isprintable() and not set(url) & set(" \\")
    climbs = any(segment.startswith("..") or "\\" in segment for segment in segments)
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
        return None
    return (parts.scheme, parts.hostname, str(port), *segments) if plain and not climbs else None
