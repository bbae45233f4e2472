"""Who is looking at a page, and when."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from flask import current_app, g
from werkzeug.utils import cached_property

from quartermaster.console.words import named
from quartermaster.model.accounts import Account, Role
from quartermaster.model.errors import Unavailable
from quartermaster.model.pools import Pool
from quartermaster.services.accounts.projects import projects_of
from quartermaster.services.agreements.queries import list_agreements
from quartermaster.services.site import Site
from quartermaster.services.site_service import SiteService


@dataclass(frozen=True)
class PageContext:
    site: Site
    account: Account
    now: datetime
    zone: ZoneInfo

    @cached_property
    def service(self) -> SiteService:
        return open_service()

    @property
    def is_operator(self) -> bool:
        return self.account.role is Role.OPERATOR

    @cached_property
    def tenants(self) -> list[str]:
        """What the person can act for: their projects, and their own account."""
        person, names = self.account.person, []
        # The page that reports a database's failure has this list too.
        with suppress(Unavailable):
            names = [each.project for each in projects_of(self.site, person.name)]
        has_own = not person.projects_only or person.role is not Role.TENANT
        return [*names, person.name] if has_own or self.account.name == person.name else names

    @cached_property
    def known_pools(self) -> dict[str, Pool]:
        """The site's own pools, and its peers' as last heard. No peer is asked."""
        return {pool.name: pool for pool in self.service.known_pools()}

    def agreement_names(self) -> dict[str, str]:
        """Return the names of the agreements that the viewer can open, by key."""
        known = list_agreements(self.site, self.account, self.now)
        return {each.key: named(each) for each in known}


def open_service() -> SiteService:
    service: SiteService = current_app.config["open_service"](g.site, g.now)
    return service


def page_context() -> PageContext:
    """Return the request's context. Every page but those in `OPEN_PAGES` has one."""
    current: PageContext = g.visit
    return current
