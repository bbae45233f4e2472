"""Who is looking at a page, and when."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from zoneinfo import ZoneInfo

from flask import g

from quartermaster.broker.context import BrokerContext
from quartermaster.broker.peers.directory import Directory
from quartermaster.model.accounts import Account, Role
from quartermaster.model.pools import Pool
from quartermaster.services.agreements.queries import list_agreements
from quartermaster.services.site import Site


@dataclass(frozen=True)
class PageContext:
    site: Site
    account: Account
    now: datetime
    zone: ZoneInfo
    # For the use cases that a broker may pass on.
    errand: BrokerContext

    @property
    def is_operator(self) -> bool:
        return self.account.role is Role.OPERATOR

    @cached_property
    def known_pools(self) -> dict[str, Pool]:
        """The site's own, and its peers' as last heard. Nobody is asked."""
        return {pool.name: pool for pool in Directory(self.errand).pools()}

    def agreement_names(self) -> dict[str, str]:
        """By key, of those that the viewer can open."""
        known = list_agreements(self.site, self.account, self.now)
        return {each.key: each.name or each.agreement_id for each in known}


def page_context() -> PageContext:
    """Every page but those in `OPEN_PAGES` has one."""
    current: PageContext = g.visit
    return current
