"""A tenant's view of one site."""

from dataclasses import replace
from datetime import timedelta
from time import sleep
from typing import Self, Unpack

from quartermaster.client.handles import AgreementHandle, Hold
from quartermaster.client.offers import Amount, PartTerms, Wanted, build_offer
from quartermaster.client.operations import Operations
from quartermaster.client.references import find_key
from quartermaster.client.transport import Transport
from quartermaster.model.agreements import Offer, Summary
from quartermaster.model.errors import Unavailable
from quartermaster.model.pools import Pool

# Seconds to wait before each further try of an offer. Its AgreementId makes that safe.
_RETRY_PAUSES = (0.2, 1.0)


class Client:
    """`url` is the server's, or that of its AgreementFactory. `timeout` is seconds for each call.

    Nothing is sent before the first call. Every call raises a `QuartermasterError` if it fails.
    """

    def __init__(self, url: str, user: str, password: str, *, timeout: float = 30) -> None:
        self._transport = Transport(url, user, password, timeout)
        self._operations = Operations(self._transport)

    def pools(self) -> list[Pool]:
        return self._operations.pools()

    def reserve(
        self,
        what: Wanted,
        /,
        quantity: Amount | None = None,
        *,
        agreement_id: str | None = None,
        name: str | None = None,
        **terms: Unpack[PartTerms],
    ) -> AgreementHandle:
        """Book a pool by name on the given terms, or some parts, or an offer: all or nothing."""
        offer = build_offer(what, quantity, terms, agreement_id=agreement_id, name=name)
        return AgreementHandle(self._operations, self._create(offer))

    def hold(
        self,
        what: Wanted,
        /,
        quantity: Amount | None = None,
        *,
        lifetime: timedelta = timedelta(minutes=5),
        agreement_id: str | None = None,
        name: str | None = None,
        **terms: Unpack[PartTerms],
    ) -> Hold:
        """Book like `reserve`, but only for `lifetime` unless the hold is committed."""
        offer = build_offer(what, quantity, terms, agreement_id=agreement_id, name=name)
        return Hold(self._operations, self._create(replace(offer, initial_termination=lifetime)))

    def agreements(self) -> list[Summary]:
        return self._operations.summaries()

    def agreement(self, reference: str, /) -> AgreementHandle:
        """Find one of your agreements by its AgreementId, key or address."""
        return AgreementHandle(self._operations, find_key(reference, self.agreements()))

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _create(self, offer: Offer) -> str:
        pauses = iter(_RETRY_PAUSES)
        while True:
            try:
                return self._operations.create(offer)
            except Unavailable as error:
                if (pause := next(pauses, None)) is None:
                    raise Unavailable(
                        f'{error} If the offer got through, its id is "{offer.agreement_id}"; '
                        "sent again with that id, it books once."
                    ) from error
                sleep(pause)
