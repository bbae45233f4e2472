"""Loads the broker, and with it zeep, only at a site that has or once had peers."""

from collections.abc import Callable, Iterator
from datetime import datetime

from quartermaster.services.site import Site
from quartermaster.services.site_service import SiteService
from quartermaster.wire.terms.brokering import Route


def open_service(
    site: Site, now: datetime, route: Route | None = None, *, for_booking: bool = False
) -> SiteService:
    """Return the service for one request: the broker's, or the local one.

    Sub-agreements and forwarded offers outlive a site's last peer. A new booking cannot involve
    them, so `for_booking` saves the query that looks for former peers.
    """
    local = SiteService(site, now)
    if not local.settings.brokering.peers and (for_booking or not _has_called_peers(site)):
        return local
    from quartermaster.broker.service import BrokerService

    broker = BrokerService(site, now, route)
    broker.settings = local.settings
    return broker


def broker_tasks(site: Site) -> Iterator[tuple[str, Callable[[Site, datetime], None], float]]:
    """Yield the name, function and rest in seconds of each broker task that the site needs."""
    with site.reading() as records:
        has_peers = bool(records.settings.get().brokering.peers)
        if not (has_peers or records.sub_agreements.any()):
            return
    from quartermaster.broker.coreservation.recovery import recover_sub_agreements
    from quartermaster.broker.peers.directory import refresh

    if has_peers:
        yield "refresh_peers", refresh, 30
    yield "tend_legs", recover_sub_agreements, 1


def _has_called_peers(site: Site) -> bool:
    # The broker stores its secret before its first call to a peer, and never removes it.
    with site.reading() as records:
        return records.sub_agreements.peers.secret() is not None
