"""Show a site's offers as a table, and let the tenant pick one."""

import sys
from collections.abc import Mapping, Sequence

import typer

from quartermaster.cli.output import print_table, utc_text, visible
from quartermaster.cli.views.agreement import PART_HEADINGS, part_cells
from quartermaster.client import strategies
from quartermaster.model.agreements.negotiations import Proposal, Reply, best_ranked, on_offer
from quartermaster.model.errors import InvalidRequest, did_you_mean
from quartermaster.model.peers import Preference

_STRATEGIES = {
    "best": best_ranked,
    "cheapest": strategies.cheapest,
    "earliest": strategies.earliest,
    "largest": strategies.largest,
}


def answers_in(reply: Reply) -> list[Proposal]:
    """Return the offers in a reply, or raise its refusal if it has none."""
    if answers := on_offer(reply):
        return answers
    refusal = strategies.refusal_in(reply)
    pools = ", ".join(f"{p.name} ({p.capacity:g} {p.units})" for p in reply.advertised)
    refusal.add_note("The site has no counter-offer." + (pools and f" Its pools include: {pools}."))
    raise refusal


def print_answers(answers: Sequence[Proposal], *, err: bool = False) -> None:
    if (refusal := answers[0].refusal) and all(answer.refusal for answer in answers):
        typer.echo(f"Not as asked. {refusal.message}\n", err=err)
    rows = [{"#": str(n)} | row for n, answer in enumerate(answers, 1) for row in _rows(answer)]
    headings = ("#", *PART_HEADINGS, "Site", "Price", "Changed", "Expires")
    filled = [heading for heading in headings if any(row.get(heading) for row in rows)]
    print_table(filled, ([visible(row.get(h, "")) for h in filled] for row in rows), err=err)


def answer_json(answer: Proposal) -> dict[str, object]:
    fields = {name: getattr(answer, name) for name in ("changes", "refusal", "price")}
    return {"parts": answer.offer.parts, "ignored": answer.offer.ignored, **fields}


def _rows(answer: Proposal) -> list[dict[str, str]]:
    """Return a row for each part, keyed by heading. The first row has the price of all parts."""
    rows = [
        dict(zip(PART_HEADINGS, part_cells(part), strict=True))
        | {"Site": answer.sites.get(part.name, ""), "Changed": _changes_text(answer, part.name)}
        for part in answer.offer.parts
    ]
    rows += [{"Part": part.name, "Changed": "Left out."} for part in answer.offer.ignored]
    if answer.price:
        rows[0]["Price"] = str(answer.price)
    expiry = {"Expires": utc_text(answer.expires_at)} if answer.expires_at else {}
    return [row | expiry for row in rows]


def _changes_text(answer: Proposal, part: str) -> str:
    return " ".join(c.description for c in answer.changes if c.part == part) or "As asked."


def note_ignored_preference(preference: Preference | None, sites: Mapping[str, str]) -> None:
    if preference and not sites:
        typer.echo(
            "The site answered for itself. Only a broker applies a currency, selector or rank.",
            err=True,
        )


def picker(pick: str | None, *, as_json: bool) -> strategies.Strategy:
    """Return the strategy that `pick` names, or one that prompts. A sole exact fit is taken."""
    word = None if pick is None else pick.strip().lower()
    if word is not None and word not in _STRATEGIES and not _row_number(word):
        raise InvalidRequest(
            f"--pick takes a row from 1 on, or {', '.join(_STRATEGIES)}."
            + did_you_mean(word, _STRATEGIES)
        )

    def choose(reply: Reply) -> Proposal | None:
        answers = answers_in(reply)
        if len(answers) == 1 and not answers[0].changes:
            return answers[0]
        print_answers(answers, err=as_json)
        typer.echo(err=as_json)
        if word is None:
            return _ask(answers)
        if word in _STRATEGIES:
            if answer := _STRATEGIES[word](reply):
                return answer
            refusal = strategies.refusal_in(reply)
            refusal.add_note("Each offer is smaller. To take less, use --pick largest or a row.")
            raise refusal
        if _row_number(word) > len(answers):
            raise InvalidRequest(f"There is no offer {word}. Pick from 1 to {len(answers)}.")
        return answers[_row_number(word) - 1]

    return choose


def _row_number(word: str) -> int:
    """Parse a row number, or return 0 if the word is not one."""
    return int(word) if word.isdecimal() and len(word) < 10 else 0


def _ask(answers: Sequence[Proposal]) -> Proposal | None:
    while True:
        typer.echo(f"Book which? 1 to {len(answers)}, or Enter for none: ", nl=False, err=True)
        if not (line := sys.stdin.readline()):
            typer.echo(err=True)
            raise InvalidRequest("Nobody is there to pick an offer. Use --pick.")
        if (word := line.strip().lower()) in ("", "n", "no", "none", "q"):
            return None
        if 1 <= _row_number(word) <= len(answers):
            return answers[_row_number(word) - 1]
