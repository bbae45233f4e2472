"""Agreements that have ended: how and when, and what stays readable of them."""

from dataclasses import dataclass
from datetime import datetime

from quartermaster.model.agreements.agreement import Agreement, State, Summary, Version
from quartermaster.model.delivery.guarantees import Verdict
from quartermaster.model.delivery.status import Delivery
from quartermaster.model.errors import InvalidRequest

# Agreements on one page of a history.
PAGE_SIZE, LARGEST_PAGE = 50, 500


@dataclass(frozen=True)
class Ending:
    at: datetime
    # The state in which it first ended. A later Destroy does not change it.
    state: State
    reason: str | None = None

    @property
    def how(self) -> str:
        """One word for people: completed, cancelled, lapsed, rejected or destroyed."""
        return self.state.in_words


@dataclass(frozen=True, kw_only=True)
class EndedSummary(Summary):
    ending: Ending


@dataclass(frozen=True, kw_only=True)
class EndedAgreement:
    agreement: Agreement
    ending: Ending
    versions: list[Version]
    deliveries: list[Delivery]
    verdicts: list[Verdict]


@dataclass(frozen=True, kw_only=True)
class Search:
    """What a list of agreements is narrowed to. An empty field matches all."""

    # A piece of the name, id, tenant or a pool.
    text: str = ""
    pool: str = ""
    tenant: str = ""
    state: State | None = None

    def matches(self, summary: Summary) -> bool:
        words = " ".join([summary.name or "", summary.agreement_id, summary.tenant, *summary.pools])
        return (
            self.text.casefold() in words.casefold()
            and self.pool in ("", *summary.pools)
            and self.tenant in ("", summary.tenant)
            and self.state in (None, summary.state)
        )


def check_page_size(limit: int) -> None:
    if not 1 <= limit <= LARGEST_PAGE:
        raise InvalidRequest(f"A page of the history has 1 to {LARGEST_PAGE} agreements.")
