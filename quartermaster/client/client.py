"""The client's entry point: a tenant's calls to one site."""

import os
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Self, Unpack

from quartermaster.client.credentials import Keys, read_credentials
from quartermaster.client.handles import AgreementHandle, Hold
from quartermaster.client.negotiation import Leeways, Negotiation
from quartermaster.client.operations import Operations
from quartermaster.client.references import find_key
from quartermaster.client.strategies import Strategy, largest, refusal_in
from quartermaster.client.subscriptions import (
    Events,
    SubscriptionHandle,
    subscribe,
    subscription_key,
)
from quartermaster.client.transport import Transport
from quartermaster.formats.offers import OfferTerms, Wanted, build_offer
from quartermaster.formats.values import Amount, Length, Money, Time, split_bid, to_time
from quartermaster.model.accounts import Project, ProjectRole
from quartermaster.model.agreements.agreement import Offer, Summary
from quartermaster.model.agreements.constraints import Leeway
from quartermaster.model.agreements.history import PAGE_SIZE, EndedAgreement, EndedSummary
from quartermaster.model.agreements.negotiations import Reply, best_ranked
from quartermaster.model.agreements.queue import DEFAULT_WAIT, as_soon_as_possible
from quartermaster.model.billing.costs import Preview
from quartermaster.model.billing.money import Balance, StatementLine
from quartermaster.model.billing.prices import HOURLY, AuctionState, Price
from quartermaster.model.delivery.report import Report
from quartermaster.model.errors import AgreementIdInUse, InvalidOffer, InvalidRequest, did_you_mean
from quartermaster.model.limits import check_identifier
from quartermaster.model.notices import ContactChange, ContactChoices
from quartermaster.model.pools import Pool, Vacancy
from quartermaster.model.sharing import Entitlement
from quartermaster.model.tokens import NewToken, Token
from quartermaster.wire.projects import ADD, JOIN, LEAVE


class Client:
    """A connection to one site, at the URL of its server or of its AgreementFactory.

    `timeout` is in seconds, for each call. With `certificate` and `trust` in place of a user, it
    signs requests and checks replies. Nothing is sent before the first call. Every call raises a
    `QuartermasterError` if it fails.

    A `token` signs in alone, and so does QUARTERMASTER_TOKEN if nothing else is given.
    It acts for `project`, or else QUARTERMASTER_PROJECT, or else the user's default.
    """

    _TRANSPORT = Transport

    def __init__(
        self,
        url: str,
        user: str | None = None,
        password: str | None = None,
        *,
        token: str | None = None,
        project: str | None = None,
        timeout: float = 30,
        **keys: Unpack[Keys],
    ) -> None:
        has_certificate = keys.get("certificate") or keys.get("tls_certificate")
        if token is None and user is None and password is None and not has_certificate:
            token = os.environ.get("QUARTERMASTER_TOKEN") or None
        credentials = read_credentials(user, password, keys, token)
        self._transport = self._TRANSPORT(url, credentials, timeout)
        self._transport.project = project or os.environ.get("QUARTERMASTER_PROJECT") or None
        if self._transport.project:
            _check_names(self._transport.project)
        self._operations = Operations(self._transport)

    def pools(self) -> list[Pool]:
        return self._operations.pools()

    def entitlements(self) -> list[Entitlement]:
        """Return the quotas and usage SLAs that bind you, with what is used of each."""
        return self._operations.entitlements()

    def auctions(self) -> list[AuctionState]:
        """Return the size and the current prices of each pool's auction."""
        return self._operations.auctions()

    def balance(self) -> Balance | None:
        """Return your bank balance, or None at a site without a bank."""
        return self._operations.balance()

    def statement(self, start: Time, end: Time) -> list[StatementLine]:
        """Return your account's transactions from `start` up to `end`, oldest first."""
        return self._operations.statement(to_time(start, "start"), to_time(end, "end"))

    def notice_settings(self, change: ContactChange | None = None) -> ContactChoices:
        """Return where your mail and chat notices go, after the change if one is given."""
        return self._operations.notice_settings(change)

    def report(self, start: Time | None = None, end: Time | None = None) -> Report:
        """Return whether your pools kept their promise, and your use. By default, this month."""
        return self._operations.report(
            None if start is None else to_time(start, "start"),
            None if end is None else to_time(end, "end"),
        )

    def reserve(
        self,
        what: Wanted = None,
        /,
        quantity: Amount | None = None,
        *,
        asap: bool = False,
        wait: bool | datetime | timedelta = False,
        pending: bool = False,
        callback: str | None = None,
        agreement_id: str | None = None,
        name: str | None = None,
        on_behalf_of: str | None = None,
        **terms: Unpack[OfferTerms],
    ) -> AgreementHandle:
        """Book a pool by name on the given terms, or some parts, or an offer: all or nothing.

        `asap` takes the earliest start at full size. With `wait`, what does not fit joins the
        queue: until that time, for that long, or for 30 days.
        """
        offer = build_offer(what, quantity, terms, agreement_id, name, on_behalf_of)
        offer = _timed(offer, asap, wait)
        pending = pending or offer.wait_until is not None
        key = self._operations.create(offer, pending=pending, callback=callback)
        return AgreementHandle(self._operations, key)

    def preview(
        self,
        what: Wanted = None,
        /,
        quantity: Amount | None = None,
        *,
        asap: bool = False,
        wait: bool | datetime | timedelta = False,
        pending: bool = False,
        agreement_id: str | None = None,
        **terms: Unpack[OfferTerms],
    ) -> Preview:
        """Return what `reserve` would book and cost, or raise its refusal. Nothing is held."""
        offer = _timed(build_offer(what, quantity, terms, agreement_id), asap, wait)
        pending = pending or offer.wait_until is not None
        return self._operations.preview(offer=offer, pending=pending)

    def hold(
        self,
        what: Wanted = None,
        /,
        quantity: Amount | None = None,
        *,
        lifetime: timedelta = timedelta(minutes=5),
        agreement_id: str | None = None,
        name: str | None = None,
        on_behalf_of: str | None = None,
        **terms: Unpack[OfferTerms],
    ) -> Hold:
        """Book like `reserve`, but only for `lifetime` unless the hold is committed."""
        offer = build_offer(what, quantity, terms, agreement_id, name, on_behalf_of)
        key = self._operations.create(replace(offer, initial_termination=lifetime))
        return Hold(self._operations, key)

    def bid(
        self,
        pool: str,
        amount: Money | Decimal | float,
        *,
        start: Time | None = None,
        end: Time | None = None,
        duration: Length | None = None,
        agreement_id: str | None = None,
    ) -> AgreementHandle:
        """Pay `amount` an hour for a share of an auction. A bare number is in its currency."""
        terms = OfferTerms(start=start, end=end, duration=duration)
        return self.reserve(self._bid(pool, amount, terms, agreement_id))

    def preview_bid(
        self,
        pool: str,
        amount: Money | Decimal | float,
        *,
        start: Time | None = None,
        end: Time | None = None,
        duration: Length | None = None,
        agreement_id: str | None = None,
    ) -> Preview:
        """Return what `bid` would cost."""
        terms = OfferTerms(start=start, end=end, duration=duration)
        return self.preview(self._bid(pool, amount, terms, agreement_id))

    def _bid(
        self, pool: str, amount: Money | Decimal | float, terms: OfferTerms, id: str | None
    ) -> Offer:
        hourly, currency = split_bid(amount)
        if (terms["end"] is None) == (terms["duration"] is None):
            raise InvalidOffer("A bid expires. Give either an end or a duration.")
        # The site puts the auction's size in place of the quantity.
        offer = build_offer(pool, 1, terms, id)
        bid = Price(hourly, currency or self._currency_of(pool), HOURLY)
        return replace(offer, bid=bid)

    def _currency_of(self, pool: str) -> str:
        currencies = {auction.pool: auction.currency for auction in self.auctions()}
        if pool not in currencies:
            raise InvalidOffer(
                f"There is no auction for the pool {pool[:80]!r}. Pools with one: "
                f"{', '.join(currencies) or 'none'}.{did_you_mean(pool, currencies)}"
            )
        return currencies[pool]

    def availability(self, pool: str, start: Time, end: Time) -> list[Vacancy]:
        """Return the largest constant quantity that still fits, for each period."""
        return self._operations.availability(pool, to_time(start, "start"), to_time(end, "end"))

    def quote(
        self,
        what: Wanted = None,
        /,
        quantity: Amount | None = None,
        *,
        leeway: Leeways = (),
        **terms: Unpack[OfferTerms],
    ) -> Reply:
        """Return the answers that this offer would get now, without holding anything."""
        offer = build_offer(what, quantity, terms)
        with self.negotiate() as negotiation:
            return negotiation.offer(offer, leeway=leeway, advisory=True)

    def negotiate(self) -> Negotiation:
        return Negotiation(self._operations)

    def bargain(
        self,
        what: Wanted = None,
        /,
        quantity: Amount | None = None,
        *,
        strategy: Strategy | None = None,
        leeway: Leeways = (),
        pending: bool = False,
        callback: str | None = None,
        agreement_id: str | None = None,
        name: str | None = None,
        on_behalf_of: str | None = None,
        **terms: Unpack[OfferTerms],
    ) -> AgreementHandle:
        """Book the answer that the strategy picks. If it gives up, raise the last refusal.

        The default is `best_ranked`, or `largest` if the leeway has a `min_quantity`.
        """
        bounds = [leeway] if isinstance(leeway, Leeway) else leeway
        takes_less = any(each.min_quantity is not None for each in bounds)
        strategy = strategy or (largest if takes_less else best_ranked)
        offer = build_offer(what, quantity, terms, agreement_id, name, on_behalf_of)
        # With an id that is taken, this gets the first agreement, or is refused for other terms.
        repeat = partial(self.reserve, offer, pending=pending, callback=callback)
        if self.has_booked(agreement_id or getattr(what, "agreement_id", None)):
            return repeat()
        with self.negotiate() as negotiation:
            reply = negotiation.offer(offer, leeway=leeway)
            # The site's limit on rounds ends a strategy that never settles.
            while isinstance(move := strategy(reply), Offer):
                reply = negotiation.offer(
                    replace(move, preference=move.preference or offer.preference),
                    leeway=leeway,
                    answering=next(iter(reply.proposals), None),
                    agreement_id=offer.agreement_id,
                    name=offer.name,
                    on_behalf_of=offer.on_behalf_of,
                    preemptible=offer.preemptible,
                    budget=move.budget or offer.budget,
                    guarantees=terms.get("guarantees", ()),
                )
            if move is None:
                raise refusal_in(reply)
            try:
                return negotiation.commit(move, pending=pending, callback=callback)
            except AgreementIdInUse:
                return repeat()

    def redeem(self, ticket: bytes, agreement_id: str | None = None) -> AgreementHandle:
        """Book the offer in a ticket that this site has issued."""
        key = self._operations.redeem_ticket(ticket, agreement_id)
        return AgreementHandle(self._operations, key)

    def agreements(self) -> list[Summary]:
        return self._operations.summaries()

    def history(self, *, limit: int = PAGE_SIZE, before: str | None = None) -> list[EndedSummary]:
        """Return a page of your agreements that have ended, the latest first.

        For the next page, give the key of this one's last agreement as `before`.
        """
        return self._operations.history(limit, before)

    def ended_agreement(self, reference: str, /) -> EndedAgreement:
        """Read one of your agreements that has ended, by its AgreementId, key or address."""
        return self._operations.ended_agreement(reference)

    def has_booked(self, agreement_id: str | None, /) -> bool:
        """Whether one of your agreements has this AgreementId."""
        if agreement_id is None:
            return False
        return any(each.agreement_id == agreement_id for each in self.agreements())

    def agreement(self, reference: str, /) -> AgreementHandle:
        """Find one of your agreements by its AgreementId, key or address."""
        return AgreementHandle(self._operations, find_key(reference, self.agreements()))

    def subscribe(
        self, url: str, /, events: Events = (), *, until: datetime | timedelta | None = None
    ) -> SubscriptionHandle:
        """Have the events of all your agreements, later ones too, sent to `url`."""
        return subscribe(self._operations, None, url, events, until)

    def subscription(self, reference: str, /) -> SubscriptionHandle:
        """Return the handle of an existing subscription, by its key or address."""
        return SubscriptionHandle(self._operations, subscription_key(reference))

    def projects(self) -> list[Project]:
        """Return your projects with their members. An operator gets every project."""
        return self._operations.projects()

    def add_project(self, name: str, /, *, convert: bool = False) -> None:
        """Add a project, as an operator. With `convert`, the user of that name becomes one."""
        _check_names(name)
        self._operations.change_project(ADD, project=name, convert=convert)

    def join_project(
        self, project: str, user: str, role: str | None = None, *, default: bool = False
    ) -> None:
        """Add a member to a project that you manage, or change a member's role."""
        _check_names(project, user)
        if role not in (None, *ProjectRole):
            raise InvalidRequest(f"The role {role!r} is unknown. Use {', '.join(ProjectRole)}.")
        self._operations.change_project(
            JOIN, project=project, user=user, role=role, makeDefault=default
        )

    def leave_project(self, project: str, user: str) -> None:
        """Remove a member from a project that you manage, or yourself from any."""
        _check_names(project, user)
        self._operations.change_project(LEAVE, project=project, user=user)

    def create_token(
        self, name: str, *, read_only: bool = False, expires: timedelta | None = None
    ) -> NewToken:
        """Make a token, by default for 90 days. It is bound to the client's `project`, if any."""
        return self._operations.create_token(name, read_only, expires, self._transport.project)

    def tokens(self) -> list[Token]:
        return self._operations.list_tokens()

    def revoke_token(self, name: str) -> None:
        """End a token at once, and those that were made with it."""
        self._operations.revoke_token(name)

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _timed(offer: Offer, asap: bool, wait: bool | datetime | timedelta) -> Offer:
    offer = as_soon_as_possible(offer) if asap else offer
    if wait is False:
        return offer
    return replace(offer, wait_until=DEFAULT_WAIT if wait is True else wait)


def _check_names(*names: str) -> None:
    for name in names:
        check_identifier(name, "The name")
