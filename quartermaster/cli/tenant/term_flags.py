"""The file or flags that say what is wanted, for each command that makes an offer."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Option

from quartermaster.cli.options import with_flags
from quartermaster.cli.output import print_note
from quartermaster.model.errors import InvalidOffer

if TYPE_CHECKING:
    from quartermaster.model.agreements.agreement import Offer

_BROKER = "At a broker"


def _term(metavar: str, explanation: str, panel: str = "Terms") -> Any:
    return Option(metavar=metavar, help=explanation, rich_help_panel=panel)


def _flags(
    file: Annotated[Path | None, Argument(help="A TOML file of parts, in place of terms.")] = None,
    pool: Annotated[str | None, _term("NAME", "The pool to book.")] = None,
    kind: Annotated[str | None, _term("WORD", "Any pool of this kind, like server.")] = None,
    requires: Annotated[
        list[str] | None, _term("TEST", "Any pool with this: 'memory >= 256 GiB'. Repeatable.")
    ] = None,
    quantity: Annotated[
        str | None,
        _term("AMOUNT", "4, '1.5 TB', 2..8, 2:0.95,8:0.05, 'normal(4,1)' or 'poisson(3)'."),
    ] = None,
    each: Annotated[
        list[str] | None, _term("SHARE", "What each unit also takes: memory=4GiB. Repeatable.")
    ] = None,
    start: Annotated[str | None, _term("TIME", "Like 2040-01-02T09:00Z, or now.")] = None,
    end: Annotated[str | None, _term("TIME", "A time, or 'never'.")] = None,
    duration: Annotated[
        str | None, _term("LENGTH", "In place of an end: 90m, 2d, 01:30:00.")
    ] = None,
    between: Annotated[
        tuple[str, str] | None, _term("TIME TIME", "Any --duration in this window will do.")
    ] = None,
    during: Annotated[
        str | None, _term("HOURS", "Only then: 'weekdays 9-17', 'last thu', or an RRULE.")
    ] = None,
    time_zone: Annotated[
        str | None, _term("ZONE", "Like Europe/Berlin: for --during and times with no offset.")
    ] = None,
    trend: Annotated[
        str | None, _term("RATE", "Growth each month: 5%, or '5% until TIME'.")
    ] = None,
    spike: Annotated[
        list[str] | None, _term("EXTRA", "On top: '4 from TIME to TIME'. Repeatable.")
    ] = None,
    group: Annotated[str | None, _term("NAME", "Demands in one group move together.")] = None,
    fixed: Annotated[
        list[str] | None,
        _term("TERM", "Never to change: start, end, resource, recurrence, intervals. Repeatable."),
    ] = None,
    follow: Annotated[
        str | None, _term("CEILING", "Let the site refit it to its usage, up to this amount.")
    ] = None,
    min_availability: Annotated[
        str | None, _term("SHARE", "Guarantee: all is there this much of the time, like 99.9%.")
    ] = None,
    max_start_delay: Annotated[
        str | None, _term("LENGTH", "Guarantee: all is there this soon after each start.")
    ] = None,
    penalty: Annotated[
        str | None, _term("CREDIT", "For a violated guarantee, each day or like '50 EUR per 7d'.")
    ] = None,
    budget: Annotated[
        str | None, _term("MONEY", "The most that it may cost, like '50 EUR'.")
    ] = None,
    currency: Annotated[
        str | None, _term("CODE", "Show prices in this, like USD.", _BROKER)
    ] = None,
    selector: Annotated[
        str | None,
        _term(
            "WHICH",
            "Sites first by random, round-robin, least-used, least-recently-used or record.",
            _BROKER,
        ),
    ] = None,
    filter: Annotated[
        str | None, _term("TEST", "Only offers for which this is true: 'price < 50.0'.", _BROKER)
    ] = None,
    rank: Annotated[
        str | None, _term("VALUE", "Offers with the lowest first: 'price'.", _BROKER)
    ] = None,
) -> None:
    """Declare the flags of an offer. Only the signature is used."""


def with_term_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's parameter `offer` with the flags. It then gets their offer."""
    return with_flags(command, "offer", signature(_flags).parameters, _offer)


def check_starts(offer: "Offer", is_repeat: Callable[[], bool] = lambda: False) -> None:
    """Refuse a start that has passed, which the site would take for now."""
    from quartermaster.model.time.starts import check_start

    for part in offer.tree.every_part():
        check_start(part, datetime.now(UTC), is_repeat)


def _offer(file: Path | None, budget: str | None, follow: str | None, **flags: Any) -> "Offer":
    """Build the offer. Flags for the ceiling, budget and preference override those of a file."""
    from quartermaster.formats.parsing.last_days import day_left_out
    from quartermaster.formats.parsing.quantities import parse_ceiling
    from quartermaster.formats.values import (
        PreferenceTerms,
        following,
        with_budget,
        with_preference,
    )

    preferred = {name: flags.pop(name) for name in PreferenceTerms.__annotations__}
    offer = _offer_from_terms(file, flags)
    for part in offer.tree.every_part() if flags["duration"] is None else ():
        if note := day_left_out(part):
            print_note(note)
    if follow is not None:
        tree = offer.tree.with_each(partial(following, ceiling=parse_ceiling(follow)))
        offer = replace(offer, parts=tree.parts, choices=tree.choices)
    offer = with_budget(offer, offer.budget if budget is None else budget)
    return with_preference(offer, cast(PreferenceTerms, preferred))


def _offer_from_terms(file: Path | None, flags: dict[str, Any]) -> "Offer":
    from quartermaster.formats.offers import with_guarantees
    from quartermaster.formats.parsing.occurrences import split_spike
    from quartermaster.formats.reservation_file.guarantees import GuaranteeSection
    from quartermaster.formats.reservation_file.reader import PartSection, read_offer
    from quartermaster.model.agreements.agreement import Offer

    terms = {name: value for name, value in flags.items() if value not in (None, [], ())}
    if file is not None:
        for term in terms:
            raise InvalidOffer(
                f"Give either a file ({file}) or --{term.replace('_', '-')}, not both."
            )
        return read_offer(file)
    if "quantity" not in terms or not terms.keys() & {"pool", "kind", "requires"}:
        raise InvalidOffer("Give --pool (or --kind) and --quantity, or a reservation file.")
    terms["spikes"] = [split_spike(text) for text in terms.pop("spike", ())]
    terms["each"] = _parse_each(terms.get("each", []))
    if "between" in terms:
        terms["between"] = list(terms["between"])
    asked = GuaranteeSection(**{key: terms.pop(key, None) for key in GuaranteeSection.model_fields})
    return with_guarantees(Offer((PartSection.model_validate(terms).part(),)), asked.guarantees())


def _parse_each(texts: list[str]) -> dict[str, str]:
    shares = {name.strip(): amount for name, _, amount in (t.partition("=") for t in texts)}
    if len(shares) < len(texts) or not all(shares.values()):
        raise InvalidOffer("Give --each once for each dimension, like --each memory=4GiB.")
    return shares
