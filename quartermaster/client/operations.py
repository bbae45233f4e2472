"""The site's SOAP operations as methods that take and return model values."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from secrets import token_hex
from typing import Any

from quartermaster.client.references import key_in
from quartermaster.client.transport import MessageId, Port, Transport
from quartermaster.model.accounts import Project
from quartermaster.model.agreements.agreement import Agreement, Offer, Summary, Version
from quartermaster.model.agreements.history import EndedAgreement, EndedSummary, check_page_size
from quartermaster.model.agreements.negotiations import Proposal, Reply
from quartermaster.model.billing.costs import Preview
from quartermaster.model.billing.money import Balance, StatementLine
from quartermaster.model.billing.prices import AuctionState, BidShare
from quartermaster.model.delivery.guarantees import Verdict
from quartermaster.model.delivery.report import Report
from quartermaster.model.delivery.status import Delivery
from quartermaster.model.delivery.usage import Review, Sample, check_days
from quartermaster.model.errors import BadSignature, InvalidOffer, ResourceUnknown, Unavailable
from quartermaster.model.limits import check_label
from quartermaster.model.notices import ContactChange, ContactChoices
from quartermaster.model.notifications import Endpoint, Event
from quartermaster.model.pools import Pool, Vacancy
from quartermaster.model.sharing import Entitlement
from quartermaster.model.time.text import in_utc
from quartermaster.model.tokens import NewToken, Token
from quartermaster.wire import projects
from quartermaster.wire.agreement import (
    availability,
    billing,
    history,
    previews,
    properties,
    report,
)
from quartermaster.wire.agreement.creation import Commit, write_create
from quartermaster.wire.agreement.degradations import DEGRADATION, DEGRADED_AGREEMENT
from quartermaster.wire.agreement.delivery import DELIVERY, read_delivery, write_adjustment
from quartermaster.wire.agreement.templates import read_pool
from quartermaster.wire.agreement.usage import read_reviews, write_report, write_review_request
from quartermaster.wire.elements import Element, child, local_name, new, read_time_or_nil, text_of
from quartermaster.wire.namespaces import QM, WSA, WSAG, WSAG_NEG, WSRF_RL, abbreviate
from quartermaster.wire.negotiation.messages import read_reply, write_initiate, write_negotiate
from quartermaster.wire.notification import contacts, messages
from quartermaster.wire.security import tokens
from quartermaster.wire.security.receipts import RECEIPT, read_receipt
from quartermaster.wire.terms.guarantees import VERDICT, read_verdict


class Operations:
    def __init__(self, transport: Transport) -> None:
        self._call = transport.call
        self._send = transport.send
        self._negotiation_factory = transport.negotiation_factory
        self._negotiation = transport.negotiation
        self._factory = transport.factory
        self._agreement = transport.agreement
        self._subscription = transport.subscription

    def address_of(self, key: str) -> str:
        return self._agreement(key).address

    def pools(self) -> list[Pool]:
        return list(map(read_pool, self._property(self._factory, WSAG("Template"))))

    def summaries(self) -> list[Summary]:
        reply = self._properties(self._factory, QM("AgreementSummary"), DEGRADED_AGREEMENT)
        degraded = {each.text for each in reply.iterfind(DEGRADED_AGREEMENT)}
        found = map(properties.read_summary, reply.iterfind(QM("AgreementSummary")))
        return [replace(summary, degraded=address in degraded) for summary, address in found]

    def history(self, limit: int, before: str | None) -> list[EndedSummary]:
        check_page_size(limit)
        message = history.write_get_history(limit, None if before is None else _reference(before))
        return history.read_history(self._send(self._factory, "GetHistory", message))

    def ended_agreement(self, reference: str) -> EndedAgreement:
        message = history.write_get_ended_agreement(_reference(reference))
        return history.read_ended_agreement(self._send(self._factory, "GetEndedAgreement", message))

    def entitlements(self) -> list[Entitlement]:
        found = self._property(self._factory, availability.ENTITLEMENT)
        return list(map(availability.read_entitlement, found))

    def availability(self, pool: str, start: datetime, end: datetime) -> list[Vacancy]:
        check_label(pool, "The pool name")
        message = availability.write_get_availability(pool, start, end)
        return availability.read_vacancies(self._send(self._factory, "GetAvailability", message))

    def auctions(self) -> list[AuctionState]:
        return list(map(billing.read_auction, self._property(self._factory, billing.AUCTION)))

    def balance(self) -> Balance | None:
        return next(map(billing.read_balance, self._property(self._factory, billing.BALANCE)), None)

    def statement(self, start: datetime, end: datetime) -> list[StatementLine]:
        message = billing.write_get_statement(start, end)
        return billing.read_statement(self._send(self._factory, "GetStatement", message))

    def report(self, start: datetime | None, end: datetime | None) -> Report:
        message = report.write_get_report(start, end)
        return report.read_report(self._send(self._factory, "GetReport", message))

    def projects(self) -> list[Project]:
        return projects.read_projects(self._send(self._factory, "ListProjects", new(projects.LIST)))

    def change_project(self, tag: str, **fields: str | bool | None) -> None:
        message = projects.write_request(tag, **fields)
        self._send(self._factory, local_name(message), message)

    def create(
        self,
        offer: Offer,
        *,
        pending: bool = False,
        callback: str | None = None,
        commits: Commit | None = None,
    ) -> str:
        """Create an agreement and return its key."""
        acceptance = None
        if callback is not None:
            if not callback.isprintable():
                raise InvalidOffer("The callback must be a URL, like https://host/path.")
            pending, acceptance = True, Endpoint(callback)
        operation = "CreatePendingAgreement" if pending else "CreateAgreement"
        message = write_create(offer, pending=pending, acceptance=acceptance, commits=commits)
        try:
            reply = self._send(self._factory, operation, message)
        except (Unavailable, BadSignature) as error:
            hint = (
                "look it up before you ask again"
                if commits
                else "sent again with that id, it books once"
            )
            error.args = (
                f'{error} If the offer got through, its id is "{offer.agreement_id}"; {hint}.',
            )
            raise
        return key_in(text_of(child(reply, WSAG("CreatedAgreementEPR")), WSA("Address")))

    def preview(
        self, key: str | None = None, offer: Offer | None = None, *, pending: bool = False
    ) -> Preview:
        message = previews.write_request(previews.PreviewRequest(key, offer, pending))
        return previews.read_preview(self._send(self._factory, "Preview", message))

    def initiate(self, agreement: str | None) -> str:
        """Open a negotiation, or a renegotiation of the given agreement, and return its key."""
        message = write_initiate(agreement and self.address_of(agreement), None)
        reply = self._send(self._negotiation_factory, "InitiateNegotiation", message)
        address = text_of(child(reply, WSAG_NEG("CreatedNegotiationEPR")), WSA("Address"))
        return address.rpartition("/")[2]

    def negotiate(self, key: str, proposal: Proposal) -> Reply:
        message = write_negotiate([proposal])
        return read_reply(self._send(self._negotiation(key), "Negotiate", message))

    def offer_receipts(self, key: str) -> list[bytes]:
        return list(map(read_receipt, self._property(self._negotiation(key), RECEIPT)))

    def commit_of(self, negotiation: str, answer: Proposal, agreement: str | None = None) -> Commit:
        address = self._negotiation(negotiation).address
        return Commit(address, answer.id, agreement and self.address_of(agreement))

    def leave(self, negotiation: str) -> None:
        # It has expired already, or will expire by itself.
        with suppress(ResourceUnknown, Unavailable):
            self._call(self._negotiation(negotiation), "Terminate")

    def versions(self, key: str) -> list[Version]:
        return list(
            map(
                properties.read_version,
                self._property(self._agreement(key), QM("AgreementVersion")),
            )
        )

    def receipts(self, key: str) -> list[bytes]:
        return list(map(read_receipt, self._property(self._agreement(key), RECEIPT)))

    def read(self, key: str) -> Agreement:
        reply = self._properties(
            self._agreement(key), *properties.AGREEMENT_PROPERTIES, DEGRADATION
        )
        return properties.read_agreement(reply)

    def share(self, key: str) -> BidShare | None:
        return next(
            map(billing.read_share, self._property(self._agreement(key), billing.BID_SHARE)), None
        )

    def set_termination_time(self, key: str, until: datetime | timedelta | None) -> datetime | None:
        from zeep import xsd

        request: dict[str, Any]
        if isinstance(until, timedelta):
            request = {"RequestedLifetimeDuration": until}
        else:
            time = xsd.Nil if until is None else in_utc(until, "The termination time")
            request = {"RequestedTerminationTime": time}
        reply = self._call(self._agreement(key), "SetTerminationTime", **request)
        return read_time_or_nil(child(reply, WSRF_RL("NewTerminationTime")))

    def terminate(self, key: str, reason: str | None) -> None:
        if reason:
            check_label(reason, "The reason")
        content = [new(QM("Reason"), reason)] if reason else []
        self._call(self._agreement(key), "Terminate", content=content)

    def destroy(self, key: str) -> None:
        self._call(self._agreement(key), "Destroy")

    def report_usage(self, key: str, samples: Sequence[Sample], units: str | None) -> None:
        if units is not None:
            check_label(units, "units")
        self._send(self._agreement(key), "ReportUsage", write_report(samples, units))

    def review_usage(self, key: str, days: int) -> list[Review]:
        check_days(days)
        message = write_review_request(days)
        return read_reviews(self._send(self._agreement(key), "ReviewUsage", message))

    def deliveries(self, key: str) -> list[Delivery]:
        return list(map(read_delivery, self._property(self._agreement(key), DELIVERY)))

    def verdicts(self, key: str) -> list[Verdict]:
        return list(map(read_verdict, self._property(self._agreement(key), VERDICT)))

    def adjust(
        self,
        key: str,
        operation: str,
        part: str | None,
        amount: float,
        message_id: MessageId | None = None,
    ) -> Delivery:
        if part is not None:
            check_label(part, "The part's name")
        message = write_adjustment(operation, part, amount)
        reply = self._send(self._agreement(key), operation, message, message_id)
        return read_delivery(child(reply, DELIVERY))

    def issue_ticket(self, negotiation: str, proposal_id: str, holder: str | None) -> bytes:
        from quartermaster.wire.negotiation import tickets

        message = tickets.write_issue(proposal_id, holder)
        return tickets.read_document(
            self._send(self._negotiation(negotiation), "IssueTicket", message)
        )

    def redeem_ticket(self, ticket: bytes, agreement_id: str | None) -> str:
        """Redeem a ticket here, whatever site it names, and return the agreement's key."""
        from quartermaster.wire.negotiation import tickets

        agreement_id = token_hex(8) if agreement_id is None else agreement_id
        message = tickets.write_redeem(ticket, agreement_id)
        try:
            reply = self._send(self._factory, "RedeemTicket", message)
        except (Unavailable, BadSignature) as error:
            error.args = (
                f'{error} If the ticket got through, the id of its agreement is "{agreement_id}"; '
                "redeemed again with that id, it books once.",
            )
            raise
        return key_in(tickets.read_redeemed(reply))

    def notice_settings(self, change: ContactChange | None) -> ContactChoices:
        if change is None or change == ContactChange():
            operation, message = "GetNoticeSettings", new(contacts.GET_NOTICE_SETTINGS)
        else:
            operation, message = "SetNoticeSettings", contacts.write_change(change)
        return contacts.read_choices(self._send(self._factory, operation, message))

    def subscription_address(self, key: str) -> str:
        return self._subscription(key).address

    def subscribe(
        self,
        key: str | None,
        url: str,
        events: frozenset[Event],
        until: datetime | timedelta | None,
    ) -> tuple[str, datetime]:
        """Subscribe to one agreement, or without a key to all. Return the key and the end."""
        message = messages.write_subscribe(Endpoint(url), events, _lifetime(until))
        reply = self._send(self._agreement(key) if key else self._factory, "Subscribe", message)
        address, granted = messages.read_subscribed(reply)
        return address.rpartition("/")[2], granted

    def renew_subscription(self, key: str, until: datetime | timedelta | None) -> datetime:
        message = messages.write_renew(_lifetime(until))
        return messages.read_renewed(self._send(self._subscription(key), "Renew", message))

    def unsubscribe(self, key: str) -> None:
        self._send(self._subscription(key), "Unsubscribe", messages.write_unsubscribe())

    def create_token(
        self, name: str, read_only: bool, lifetime: timedelta | None, project: str | None
    ) -> NewToken:
        check_label(name, "The token's name")
        if project is not None:
            check_label(project, "The project")
        message = tokens.write_create(name, read_only, lifetime, project)
        return tokens.read_created(self._send(self._factory, "CreateToken", message))

    def list_tokens(self) -> list[Token]:
        return tokens.read_listed(self._send(self._factory, "ListTokens", new(tokens.LIST)))

    def revoke_token(self, name: str) -> None:
        check_label(name, "The token's name")
        self._send(self._factory, "RevokeToken", tokens.write_revoke(name))

    def _property(self, port: Port, tag: str) -> list[Element]:
        return self._call(port, "GetResourceProperty", abbreviate(tag)).findall(tag)

    def _properties(self, port: Port, *tags: str) -> Element:
        return self._call(port, "GetMultipleResourceProperties", list(map(abbreviate, tags)))


def _reference(text: str) -> str:
    if not text.isprintable():
        raise ResourceUnknown(f"No agreement is known as {text[:80]!r}.")
    return text


def _lifetime(until: datetime | timedelta | None) -> datetime | timedelta | None:
    return in_utc(until, "until") if isinstance(until, datetime) else until
