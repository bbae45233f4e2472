"""Print the shapes that an expert advises, each with the site's quote."""

from collections.abc import Sequence
from dataclasses import asdict

from quartermaster.cli.output import print_json, print_table, utc_text, visible
from quartermaster.client.strategies import refusal_in
from quartermaster.experts.shapes import Shape, length_text
from quartermaster.formats.parsing.quantities import format_quantity
from quartermaster.model.agreements.negotiations import Proposal, Reply, on_offer
from quartermaster.model.errors import InvalidRequest


def print_advice(shapes: Sequence[Shape], replies: Sequence[Reply], *, as_json: bool) -> None:
    """Print the shapes. `replies` has one quote for each shape, or is empty."""
    answers = [_answer_json(reply) for reply in replies] or [{} for _ in shapes]
    if as_json:
        print_json([asdict(shape) | answer for shape, answer in zip(shapes, answers, strict=True)])
        return
    rows = [
        {
            "#": str(number),
            "Quantity": format_quantity(shape.quantity),
            "Each": ", ".join(f"{key} {format_quantity(v)}" for key, v in shape.each.items()),
            "For": length_text(shape.duration),
            **(_cells(replies[number - 1]) if replies else {}),
            "Note": " ".join(filter(None, (shape.note, str(answer.get("refusal") or "")))),
        }
        for number, (shape, answer) in enumerate(zip(shapes, answers, strict=True), 1)
    ]
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    print_table(headings, ([visible(row[heading]) for heading in headings] for row in rows))


def check_understood(replies: Sequence[Reply]) -> None:
    """Raise the first refusal if every shape was refused as invalid, as for an unknown pool."""
    refusals = [refusal_in(reply) for reply in replies if not _as_asked(reply)]
    if len(refusals) == len(replies) and all(isinstance(r, InvalidRequest) for r in refusals):
        raise refusals[0]


def _as_asked(reply: Reply) -> Proposal | None:
    """Return the unchanged offer, if any. A counter-offer would be too small or too late."""
    return next((a for a in on_offer(reply) if not (a.changes or a.refusal)), None)


def _answer_json(reply: Reply) -> dict[str, object]:
    answer = _as_asked(reply)
    return {
        "start": answer and answer.offer.parts[0].start,
        "end": answer and answer.offer.parts[0].end,
        "price": answer and answer.price,
        "site": answer and next(iter(answer.sites.values()), None),
        "refusal": None if answer else str(refusal_in(reply)),
    }


def _cells(reply: Reply) -> dict[str, str]:
    if (answer := _as_asked(reply)) is None:
        return {"Start": "refused", "End": "", "Price": "", "Site": ""}
    [part] = answer.offer.parts
    return {
        "Start": utc_text(part.start),
        "End": utc_text(part.end),
        "Price": str(answer.price or ""),
        "Site": ", ".join(answer.sites.values()),
    }
