"""The arguments of an operation, and the paths of the resources."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

# Python 3.11's own has one lock for all instances, so requests would wait for each other.
from werkzeug.utils import cached_property

from quartermaster.model.accounts import Account
from quartermaster.server.brokering import open_service
from quartermaster.services.site import Site
from quartermaster.services.site_service import SiteService
from quartermaster.wire.elements import Element
from quartermaster.wire.terms.brokering import Route

FACTORY_PATH = "/services/AgreementFactory"
FACTORY_GROUP_PATH = "/services/AgreementFactoryServiceGroup"
AGREEMENT_PATH = "/services/Agreement/"
NEGOTIATION_FACTORY_PATH = "/services/NegotiationFactory"
NEGOTIATION_PATH = "/services/Negotiation/"
SUBSCRIPTION_PATH = "/services/Subscription/"


@dataclass(frozen=True)
class Call:
    site: Site
    caller: Account
    now: datetime
    message: Element
    base_url: str
    # Of the agreement, negotiation or subscription that is addressed; empty at a factory.
    key: str
    # Set if the caller is a broker.
    route: Route | None = None
    message_id: str | None = None
    # The request is signed, and its signature covers no wsa:To.
    lacks_signed_address: bool = False
    # The project that the request names, in its address or a header.
    named_project: str | None = None

    @cached_property
    def service(self) -> SiteService:
        return open_service(self.site, self.now, self.route)

    def address_of(self, key: str) -> str:
        return f"{self.base_url}{AGREEMENT_PATH}{key}"


class Needs(Enum):
    """What an operation asks of its caller."""

    READ = auto()
    WRITE = auto()
    # It acts for the person, not for a tenant, and checks their rights itself.
    SIGN_IN = auto()


@dataclass(frozen=True)
class Operation:
    request: str
    run: Callable[[Call], Element]
    needs: Needs = Needs.WRITE


def key_in(address: str) -> str:
    """Return the key in an address. The host is ignored, since a site may have several names."""
    return address.rstrip("/").rpartition("/")[2]
