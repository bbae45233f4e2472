"""Every error that a user can cause or cure. `code` is the ErrorCode of its SOAP fault."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import ClassVar


class QuartermasterError(Exception):
    code: ClassVar[str] = "Error"


class InvalidRequest(QuartermasterError):
    """The message is no well-formed SOAP request for this address."""

    code = "InvalidRequest"


class InvalidOffer(InvalidRequest):
    """The offer breaks the schema or a rule of the terms."""

    code = "InvalidOffer"


class AgreementIdInUse(InvalidOffer):
    """The AgreementId belongs to another offer, or to an agreement that has ended."""

    code = "AgreementIdInUse"


class OfferUnknown(InvalidOffer):
    """The site never made this offer in this negotiation."""

    code = "OfferUnknown"


class OfferExpired(InvalidOffer):
    """The offer holds nothing any more, or never did."""

    code = "OfferExpired"


class OfferUsed(InvalidOffer):
    """This offer, or another in its negotiation, has been committed."""

    code = "OfferUsed"


class OfferAltered(InvalidOffer):
    """The terms are not those that the site offered."""

    code = "OfferAltered"


class ApprovalRequired(InvalidOffer):
    """The pool takes pending agreements only."""

    code = "ApprovalRequired"


class LimitReached(QuartermasterError):
    """The tenant is past a limit on negotiating, or the request past one on searching."""

    code = "LimitReached"


class NotAuthenticated(QuartermasterError):
    code = "NotAuthenticated"


class BadSignature(NotAuthenticated):
    """A signature is wrong, weak, stale or replayed, or does not cover what it must."""


class NotAllowed(QuartermasterError):
    """The account's role does not allow this."""

    code = "NotAllowed"


class ResourceUnknown(QuartermasterError):
    """There is no such agreement, or it is someone else's, or it is past its termination time."""

    code = "ResourceUnknown"


class TerminationTimeRejected(QuartermasterError):
    code = "TerminationTimeRejected"


class Unavailable(QuartermasterError):
    """The server or its database did not answer. The same request can be sent again."""

    code = "Unavailable"


class RateLimited(Unavailable):
    """The caller asks too fast, or has failed to sign in too often."""

    code = "RateLimited"

    def __init__(self, message: str, retry_after: int | None = None) -> None:
        super().__init__(f"{message} Try again in {retry_after} s." if retry_after else message)
        self.retry_after = retry_after


class InvalidSite(QuartermasterError):
    """An operator's description of pools or accounts cannot be applied."""

    code = "InvalidSite"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known word, or "" if none is close."""
    by_lower_case = {name.lower(): name for name in known}
    close = get_close_matches(word.lower(), by_lower_case, n=1)
    return f' Did you mean "{by_lower_case[close[0]]}"?' if close else ""


def unknown_pool(name: str, known: Iterable[str]) -> InvalidRequest:
    return InvalidRequest(f'The pool "{name[:80]}" is unknown.{did_you_mean(name[:80], known)}')
