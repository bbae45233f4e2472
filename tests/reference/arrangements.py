"""Which options and pools? List every arrangement, best first, and take the first that fits."""

from dataclasses import replace
from itertools import combinations, product

from quartermaster.model.agreements.choices import Option


def every_arrangement(option, pools):
    """Each is (the parts that are required, the options that may be added afterwards)."""
    optional = [Option((replace(p, optional=()),)) for p in option.parts if p.optional]
    decisions = [_placings(part, pools) for part in option.parts if not part.optional]
    decisions += [_picks(choice, pools) for choice in option.choices]
    for outcomes in product(*decisions):
        parts = [part for picked, _ in outcomes for part in picked]
        yield parts, optional + [extra for _, extras in outcomes for extra in extras]


def best_arrangement(offer, pools, fits):
    """The parts to book, each with its pool; None if there are none. `fits` judges capacity."""

    def first(option, beside):
        for parts, extras in every_arrangement(option, pools):
            if _keeps(offer.zone_rules, beside + parts, pools) and fits(beside + parts):
                return beside + parts, extras
        return beside, []

    parts, extras = first(Option(offer.parts, offer.choices), [])
    while extras:
        parts, more = first(extras.pop(0), parts)
        extras += more
    return parts or None


def _placings(part, pools):
    for pool in sorted(pools, key=lambda pool: pool.name):
        has_all = all(pool.attributes.get(r.attribute) == r.value for r in part.requires)
        if part.pool in (None, pool.name) and part.kind in (None, pool.kind) and has_all:
            yield [replace(part, pool=pool.name)], []


def _picks(choice, pools):
    for nth, option in enumerate(choice.options, 1):
        later = list(choice.options[nth:]) if choice.kind == "OneOrMore" else []
        for parts, extras in every_arrangement(option, pools):
            yield parts, later + extras


def _keeps(rules, parts, pools):
    zone_of = {pool.name: pool.attributes.get("zone") for pool in pools}
    for rule in rules:
        zones = [zone_of[part.pool] for part in parts if part.name in rule.parts]
        same = rule.relation == "same"
        if None in zones or any((a == b) != same for a, b in combinations(zones, 2)):
            return False
    return True
