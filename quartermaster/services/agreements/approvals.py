"""An operator's decision on a pending agreement."""

from dataclasses import replace
from datetime import datetime

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.model.errors import InvalidRequest
from quartermaster.services.agreements.conclusion import send_decision
from quartermaster.services.agreements.lifetime import end, locked, observe
from quartermaster.services.agreements.queries import no_such_agreement, read_any_agreement
from quartermaster.services.notifications.personal import tell_of_decision
from quartermaster.services.short_transactions import loading_outside_locks
from quartermaster.services.site import Site


def approve(site: Site, key: str, now: datetime) -> Agreement:
    return _decide(site, key, State.OBSERVED, None, now)


def reject(site: Site, key: str, reason: str | None, now: datetime) -> Agreement:
    return _decide(site, key, State.REJECTED, reason, now)


@loading_outside_locks
def _decide(site: Site, key: str, state: State, reason: str | None, now: datetime) -> Agreement:
    seen = read_any_agreement(site, key, now)
    _check_pending(seen)
    if seen.place and state is State.OBSERVED:
        raise InvalidRequest(
            f'The agreement "{seen.agreement_id}" waits in the queue. It needs no approval until '
            "it has room."
        )
    if seen.sites and state is State.OBSERVED:
        raise InvalidRequest(
            f'The agreement "{seen.agreement_id}" waits for the operators of its sites '
            f"({', '.join(sorted(set(seen.sites.values())))}). A broker can only reject it."
        )
    with locked(site, Account(seen.tenant), key, now) as (work, agreement):
        _check_pending(agreement)
        if state is State.REJECTED:
            end(work, agreement, state, reason)
        elif len(work.records.entries.owned_by(key)) == len(agreement.parts):
            observe(work, agreement)
        else:
            raise no_such_agreement()
        decided = replace(agreement, state=state, reason=reason)
        send_decision(work, decided, work.records.agreements.acceptance(key))
        tell_of_decision(work.records, decided, now)
        action = "agreement.reject" if state is State.REJECTED else "agreement.approve"
        work.audit(site.operator, action, key, reason)
        work.commit()
        return decided


def _check_pending(agreement: Agreement) -> None:
    if agreement.state is not State.PENDING:
        raise InvalidRequest(
            f'The agreement "{agreement.agreement_id}" is {agreement.state.in_words}; only a '
            "pending one can be approved or rejected."
        )
