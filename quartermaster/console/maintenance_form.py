"""Planning maintenance: first a preview, and then just what it showed."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from quartermaster.console.context import page_context
from quartermaster.console.forms import Form, as_label, as_pool
from quartermaster.formats.parsing.quantities import parse_quantity
from quartermaster.formats.parsing.times import parse_end, parse_opening
from quartermaster.model.agreements.degradations import Effect, Maintenance
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.errors import InvalidOffer, InvalidRequest
from quartermaster.model.pools import Pool
from quartermaster.model.time.starts import check_not_passed
from quartermaster.model.units import conversion, format_amount
from quartermaster.services.capacity import maintenance


@dataclass(frozen=True)
class Preview:
    window: Maintenance
    effects: list[Effect]

    @property
    def digest(self) -> str:
        """A hash of who is affected and how, without the times, which move with the clock."""
        touched = sorted(
            repr((e.kind, e.tenant, e.agreement, e.part, e.pool)) for e in self.effects
        )
        return hashlib.sha256("".join(touched).encode()).hexdigest()


def _start(text: str) -> datetime:
    context = page_context()
    if isinstance(start := parse_opening(text, "The start", context.zone.key), str):
        return context.now
    check_not_passed(start, context.now)
    return start


def preview_or_plan(form: Form) -> Preview | None:
    """Return a preview, or plan what was previewed. Return None once planned or on a mistake."""
    context = page_context()
    pool = form.required("pool", partial(as_pool, context.service.own_pools))
    start = form.optional("start", _start)
    end = form.required("end", lambda text: parse_end(text, "The end", context.zone.key))
    amount = form.optional("amount", partial(_amount, pool)) if pool else None
    reason = form.optional("reason", partial(as_label, "The reason"))
    if pool is None or form.mistakes:
        return None
    plan = partial(
        maintenance.plan,
        context.site.acting_as(context.account.name),
        pool.name,
        start or context.now,
        None if isinstance(end, str) else end,
        context.now,
        amount=amount,
        reason=reason or "",
    )
    # The other fields are known to be good.
    with form.blaming("end"):
        preview = Preview(*plan(dry_run=True))
        if form.typed.get("seen") != preview.digest:
            return preview
        plan(displace=bool(preview.effects))
    return None


def _amount(pool: Pool, text: str) -> float:
    with suppress(InvalidOffer):
        if isinstance(quantity := parse_quantity(text), Constant):
            amount = quantity.value * conversion(quantity.units, pool.units)
            if 0 < amount <= pool.capacity:
                return amount
    raise InvalidRequest(
        f"Write a number of {pool.units} above 0 and up to {format_amount(pool.capacity)}, "
        "or leave it empty for all."
    )
