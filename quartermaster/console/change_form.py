"""From the form that changes an agreement to the offer that it makes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from quartermaster.console.booking_form import VARYING, quantity_for, varying_quantity
from quartermaster.console.booking_times import PartFields, end_after
from quartermaster.console.context import page_context
from quartermaster.console.forms import Form
from quartermaster.formats.changes import (
    Changes,
    changed_parts,
    offer_to_change,
    part_named,
    share_their_end,
    with_alternatives,
)
from quartermaster.formats.parsing.occurrences import parse_move, parse_skipped, parse_start
from quartermaster.formats.parsing.quantities import parse_ceiling
from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.parts import Part
from quartermaster.model.errors import InvalidOffer, QuartermasterError
from quartermaster.model.time.occurrences import Occurrence, occurrences, skipping

_TERMS = ("end", "endless", "occurrence", "move", "unskip", "follow")
CHANGES = ("part", "alternative", "move_time", "demand", "quantity", *VARYING, *_TERMS)


def changed_offer(form: Form, agreement: Agreement) -> Offer | None:
    """Return the offer for the form's change, or None if the form has a mistake."""
    is_alternative = "alternative" in form.typed
    parts = _with_alternative(form, agreement) if is_alternative else _as_typed(form, agreement)
    return None if form.mistakes else offer_to_change(agreement, parts)


def chosen_occurrence(form: Form, agreement: Agreement) -> Occurrence | None:
    """Return the occurrence that the form names, and put its day and time in the empty fields."""
    zone = page_context().zone
    with suppress(QuartermasterError):
        part = part_named(agreement, form.typed.get("part") or None)
        start = parse_start(form.typed.get("occurrence", ""), "The occurrence", part, zone.key)
        skipping(part, start)
        if "move" not in form.typed:
            local = start.astimezone(zone)
            form.typed |= {"move": str(local.date()), "move_time": f"{local:%H:%M}"}
        return next((each for each in occurrences(part, start) if each.start == start), None)
    return None


def _with_alternative(form: Form, agreement: Agreement) -> tuple[Part, ...]:
    """Apply the chosen alternative. It is found by description, since the list can change."""
    wanted = form.typed.get("part"), form.typed["alternative"]
    for degradation in agreement.degradations:
        for each in degradation.alternatives:
            if (degradation.part, each.description) == wanted:
                return with_alternatives(agreement, [each])
    raise InvalidOffer("That alternative is no longer on offer. Look at the agreement again.")


def _as_typed(form: Form, agreement: Agreement) -> tuple[Part, ...]:
    terms = *_TERMS, *(VARYING if _varies(form) else ("quantity",))
    if not (asked := {name for name in terms if form.typed.get(name, "").strip()}):
        raise InvalidOffer("Say what to change, such as the quantity or the end.")
    name, part = form.typed.get("part") or None, None
    if name is None and asked <= {"end", "endless"} and share_their_end(agreement):
        part = max(agreement.parts, key=lambda each: each.start)
    else:
        with form.blaming("part"):
            part = part_named(agreement, name)
    # One at a time, so that a refusal is shown at its field.
    for field, changes in _steps(form, part) if part else ():
        with form.blaming(field):
            parts = changed_parts(agreement, name, changes, page_context().now)
            agreement = replace(agreement, parts=parts)
    return agreement.parts


def _varies(form: Form) -> bool:
    return form.typed.get("demand") == "varies"


def _steps(form: Form, part: Part) -> Iterator[tuple[str, Changes]]:
    zone, pool = page_context().zone.key, page_context().known_pools.get(part.placed_in)
    fields = PartFields(form, "")
    if not _varies(form):
        if quantity := form.optional("quantity", partial(quantity_for, pool)):
            yield "quantity", {"quantity": quantity}
    elif any(fields[name] for name in VARYING) and (quantity := varying_quantity(fields)):
        yield "peak", {"quantity": quantity}
    if form.typed.get("endless"):
        if form.typed.get("end"):
            form.mistakes["end"] = 'Give an end or tick "Never ends", not both.'
        yield "end", {"end": "never"}
    elif end := form.optional("end", partial(end_after, part.start)):
        yield "end", {"end": end}
    if ceiling := form.optional("follow", parse_ceiling):
        yield "follow", {"follow": ceiling}
    if again := form.optional("unskip", lambda text: parse_skipped(text, "The day", part, zone)):
        yield "unskip", {"unskip": again}
    moves = form.typed.get("move", "").strip()
    read = form.required if moves else form.optional
    if start := read("occurrence", lambda text: parse_start(text, "The occurrence", part, zone)):
        if not moves:
            yield "occurrence", {"skip": start}
            return
        with form.blaming("occurrence"):
            # So that a wrong occurrence is not blamed on where it should go.
            skipping(part, start)
            old, clock = form.typed["occurrence"], form.typed.get("move_time", "")
            if move := form.optional(
                "move", lambda to: parse_move(old, f"{to} {clock}".strip(), "The time", part, zone)
            ):
                yield "move", {"move": move}
