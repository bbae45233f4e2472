"""Find an agreement by its AgreementId, its key or its address."""

from collections.abc import Sequence

from quartermaster.model.agreements.agreement import Summary
from quartermaster.model.errors import InvalidRequest, ResourceUnknown, did_you_mean


def key_in(address: str) -> str:
    return address.strip().rstrip("/").rpartition("/services/Agreement/")[2]


def find_key(reference: str, summaries: Sequence[Summary]) -> str:
    """Return the agreement's key. A key wins over an AgreementId, which could imitate one."""
    key = key_in(reference)
    if any(summary.key == key for summary in summaries):
        return key
    named = [summary for summary in summaries if summary.agreement_id == reference]
    if not named:
        raise ResourceUnknown(
            f"No agreement is known as {reference!r}. Check the name; it may also have ended."
            + did_you_mean(reference, (summary.agreement_id for summary in summaries))
        )
    if len(named) > 1:
        keys = ", ".join(f"{summary.key} ({summary.tenant})" for summary in named)
        raise InvalidRequest(f"Several agreements have the id {reference!r}. Give a key: {keys}.")
    return named[0].key
