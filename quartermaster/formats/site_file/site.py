"""Read the site file into pools and settings."""

from dataclasses import replace
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, model_validator

from quartermaster.formats.site_file.enforcement import EnforcementSection
from quartermaster.formats.site_file.market import (
    AuctionSection,
    BankSection,
    ExactAmount,
    MarketSection,
    OffPeakSection,
)
from quartermaster.formats.site_file.meters import MeterSection
from quartermaster.formats.site_file.notices import NoticesSection
from quartermaster.formats.site_file.oidc import OidcSection
from quartermaster.formats.site_file.peers import BrokerSection, PeerSection
from quartermaster.formats.site_file.sharing import QuotaSection, SharingSection
from quartermaster.formats.sla_files.reader import SlaTable
from quartermaster.formats.sla_files.statements import Notify
from quartermaster.formats.toml import Length, Section, Typed, read_file
from quartermaster.model.agreements.constraints import Constraints
from quartermaster.model.agreements.idleness import IdleRelease
from quartermaster.model.billing.prices import Auction, Tariff
from quartermaster.model.delivery.guarantees import CreditRule
from quartermaster.model.errors import InvalidSite
from quartermaster.model.notices import NoticeSettings
from quartermaster.model.pools import Dimension, Pool
from quartermaster.model.settings import Allowance, Retention, Settings
from quartermaster.model.site_rules import check_settings, errors_at


def _attribute(value: object) -> object:
    return str(value).lower() if isinstance(value, bool | int | float) else value


Attribute = Annotated[str, BeforeValidator(_attribute)]
Rate = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class DimensionSection(Section):
    capacity: float
    units: str


class ConstraintsSection(Section):
    min_length: Length | None = None
    max_length: Length | None = None
    min_quantity: float | None = None
    max_quantity: float | None = None
    min_notice: Length | None = None
    max_notice: Length | None = None
    max_occurrence: Length | None = None


class ReleaseIdleSection(Section):
    after: Length
    notice: Length = IdleRelease.notice


class PoolSection(DimensionSection):
    assurance: float = Pool.assurance
    correlation: float | None = Pool.correlation
    description: str = Pool.description
    kind: str = Pool.kind
    attributes: dict[str, Attribute] = Field(default={})
    dimensions: dict[str, DimensionSection] = Field(default={})
    constraints: ConstraintsSection = ConstraintsSection()
    approval: bool = Pool.approval
    grace: Length = Pool.grace
    price: ExactAmount | None = None
    off_peak: OffPeakSection | None = None
    auction: AuctionSection | None = None
    enforcement: EnforcementSection | None = None
    meter: MeterSection | None = None
    release_idle: ReleaseIdleSection | None = None

    def pool(self, name: str) -> Pool:
        apart = {
            "dimensions",
            "constraints",
            "enforcement",
            "meter",
            "release_idle",
            "price",
            "off_peak",
            "auction",
        }
        return Pool(
            name,
            **self.model_dump(exclude=apart),
            dimensions={key: Dimension(**dict(size)) for key, size in self.dimensions.items()},
            constraints=Constraints(**dict(self.constraints)),
        )


class AllowanceSection(Section):
    negotiations: int | None = None
    rounds: int | None = None
    holds: int | None = None
    hold_time: Length | None = None
    idle_holding: Length | None = None

    def overriding(self, base: Allowance, place: str) -> Allowance:
        with errors_at(place):
            return replace(base, **self.model_dump(exclude={"tenants"}, exclude_none=True))


class NegotiationSection(AllowanceSection):
    tenants: dict[str, AllowanceSection] = Field(default={})


class CallbacksSection(Section):
    allow: list[str] = Field(default=[])


class SecuritySection(Section):
    require_signatures: bool = Settings.require_signatures
    rate_limit: Rate | None = None


class RetentionSection(Section):
    agreements: Length | None = None
    audit: Length | None = None
    usage: Length | None = None


class GuaranteesSection(Section):
    currency: str | None = None
    max_credit: Typed = "0"

    def rule(self) -> CreditRule:
        try:
            cap = Decimal(self.max_credit)
        except InvalidOperation:
            raise InvalidSite(
                f"guarantees.max_credit must be a plain number like 12.50, "
                f"not {self.max_credit!r:.80}."
            ) from None
        return CreditRule(currency=self.currency, max_credit=cap)


class TenantSection(Section):
    priority: int = 0
    member_of: str | None = None
    currency: str | None = None
    rate_limit: Rate | None = None


class SiteFile(Section):
    pools: dict[str, PoolSection]
    peers: dict[str, PeerSection] = Field(default={})
    broker: BrokerSection = BrokerSection()
    quotas: list[QuotaSection] = Field(default=[])
    slas: list[SlaTable] = Field(default=[])
    sharing: SharingSection = SharingSection()
    market: MarketSection = MarketSection()
    bank: BankSection | None = None
    negotiation: NegotiationSection = NegotiationSection()
    callbacks: CallbacksSection = CallbacksSection()
    notices: NoticesSection | None = None
    security: SecuritySection = SecuritySection()
    oidc: OidcSection | None = None
    guarantees: GuaranteesSection = GuaranteesSection()
    retention: RetentionSection = RetentionSection()
    tenants: dict[str, TenantSection] = Field(default={})

    @model_validator(mode="before")
    @classmethod
    def _let_a_broker_have_no_pools(cls, table: object) -> object:
        """Require pools only without peers, so that an empty file cannot remove every pool."""
        return {"pools": {}, **table} if isinstance(table, dict) and table.get("peers") else table


def read_site(path: Path, notify: Notify = lambda note: None) -> tuple[list[Pool], Settings]:
    """Return the file's pools and settings. `notify` gets notes on skipped or suspect rules."""
    file, folder = read_file(path, SiteFile, InvalidSite), path.resolve().parent
    allowance = file.negotiation.overriding(Allowance(), "negotiation")
    pools = [section.pool(name) for name, section in file.pools.items()]
    settings = Settings(
        allowance=allowance,
        allowances={
            tenant: section.overriding(allowance, f"negotiation.tenants.{tenant}")
            for tenant, section in file.negotiation.tenants.items()
        },
        callback_urls=tuple(sorted(set(file.callbacks.allow))),
        priorities={name: tenant.priority for name, tenant in file.tenants.items()},
        require_signatures=file.security.require_signatures,
        rate_limit=file.security.rate_limit,
        rate_limits={name: t.rate_limit for name, t in file.tenants.items() if t.rate_limit},
        enforcement={
            name: pool.enforcement.setup(folder)
            for name, pool in file.pools.items()
            if pool.enforcement
        },
        meters={name: pool.meter.meter(folder) for name, pool in file.pools.items() if pool.meter},
        idle_release={
            name: IdleRelease(**dict(pool.release_idle))
            for name, pool in file.pools.items()
            if pool.release_idle
        },
        sharing=file.sharing.sharing(
            file.quotas,
            file.slas,
            {name: t.member_of for name, t in file.tenants.items() if t.member_of},
            None if file.peers else pools,
            path,
            notify,
        ),
        tariff=_tariff(file),
        brokering=file.broker.brokering(file.peers, folder),
        credits=file.guarantees.rule(),
        oidc=file.oidc.setup(folder) if file.oidc else None,
        retention=Retention(**dict(file.retention)),
        notices=file.notices.settings(folder) if file.notices else NoticeSettings(),
    )
    check_settings(settings, pools)
    return pools, settings


def _tariff(file: SiteFile) -> Tariff:
    pools = file.pools.items()
    return Tariff(
        currency=file.market.currency and file.market.currency.upper(),
        exchange=file.market.exchange,
        currencies={name: t.currency for name, t in file.tenants.items() if t.currency},
        rates={name: pool.price for name, pool in pools if pool.price is not None},
        off_peak={name: pool.off_peak.off_peak(name) for name, pool in pools if pool.off_peak},
        auctions={name: Auction(**dict(pool.auction)) for name, pool in pools if pool.auction},
        bank=file.bank.bank() if file.bank else None,
    )
