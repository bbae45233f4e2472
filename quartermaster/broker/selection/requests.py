"""What a broker asks a site: a piece of the tenant's offer, with nothing that tells whose."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import MAXYEAR, datetime, timedelta

from quartermaster.broker.context import BrokerContext
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.choices import Choice, Option
from quartermaster.model.agreements.parts import Part, Term

# Past this many, the parts for one pool stay together.
_PIECES = 16
# Within which a peer must start what is to start now.
_SOON = timedelta(minutes=1)


def pieces_of(offer: Offer) -> list[Option]:
    """Split an offer into what may go to different sites: each part, and each choice."""
    groups: dict[object, list[Part]] = {}
    for part in offer.parts:
        key = part.name if len(offer.parts) <= _PIECES else (part.pool, part.kind)
        groups.setdefault(key, []).append(part)
    parts = (Option(tuple(group)) for group in groups.values())
    return [*parts, *(Option(choices=(choice,)) for choice in offer.choices)]


def is_optional(piece: Option) -> bool:
    return not piece.choices and all(part.is_optional for part in piece.parts)


def question(offer: Offer, pieces: Iterable[Option], takes: Callable[[Part], bool]) -> Offer | None:
    """Return the pieces less the options that a site cannot take, or None if none is left."""
    whole = Option()
    for piece in pieces:
        whole = Option(whole.parts + piece.parts, whole.choices + piece.choices)
    tree = _pruned(whole, takes)
    return terms_of(offer, tree.parts, tree.choices) if tree and any(tree.every_part()) else None


def terms_of(offer: Offer, parts: Sequence[Part], choices: tuple[Choice, ...] = ()) -> Offer:
    """Return an offer of these parts, with as much of the context as bears on them."""
    tree = Option(tuple(parts), choices)
    if len(offer.parts) > 1 or offer.choices:
        # Each site has a now of its own. By the tenant's clock, the parts end together.
        tree = tree.with_each(lambda part: replace(part, from_now=()) if part.from_now else part)
    names = {part.name for part in tree.every_part()}
    rules = (
        replace(rule, parts=among)
        for rule in offer.zone_rules
        if len(among := tuple(name for name in rule.parts if name in names)) > 1
    )
    return Offer(
        tree.parts,
        choices=tree.choices,
        zone_rules=tuple(rules),
        expiration_time=offer.expiration_time,
        preemptible=offer.preemptible,
    )


def _pruned(option: Option, takes: Callable[[Part], bool]) -> Option | None:
    if not all(map(takes, option.parts)):
        return None
    choices = []
    for choice in option.choices:
        options = tuple(filter(None, (_pruned(each, takes) for each in choice.options)))
        if not options:
            return None
        choices.append(Choice(choice.kind, options))
    return replace(option, choices=tuple(choices))


def _in_plain_terms(part: Part, now: datetime) -> Part:
    """Spell a length from now as a narrow window, which a peer of any release books whole."""
    if Term.END not in part.from_now or part.trend or part.skips or part.spikes or part.duration:
        return replace(part, from_now=()) if part.from_now else part
    exact = part.starting_at(now)
    if exact.end is None or exact.end.year == MAXYEAR:
        return exact
    return replace(exact, end=exact.end + _SOON, duration=exact.end - now)


def masking(context: BrokerContext, tenant: str) -> Callable[[Offer], Offer]:
    """Return a function that removes the tenant's own names from an offer.

    A peer takes all the broker's tenants for one, so their groups get names that differ.
    """
    # Now, since a task may not read the secret.
    salt = context.alias("group", tenant)

    def masked(option: Option) -> Option:
        parts = (
            replace(part, term_names={}, group=part.group and context.alias(salt, part.group))
            for part in (_in_plain_terms(part, context.now) for part in option.parts)
        )
        choices = (Choice(c.kind, tuple(map(masked, c.options))) for c in option.choices)
        return Option(tuple(parts), tuple(choices))

    def mask(offer: Offer) -> Offer:
        tree = masked(offer.tree)
        ignored = masked(Option(offer.ignored)).parts
        terms = terms_of(offer, tree.parts, tree.choices)
        return replace(terms, ignored=ignored, zone_rules=offer.zone_rules)

    return mask
