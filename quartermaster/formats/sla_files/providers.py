"""Select this site's rules from a file, and resolve each consumer to its full name."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from quartermaster.formats.sla_files.statements import Notify, Statement
from quartermaster.model.errors import InvalidSite

_DEEPEST = 8
# Names match whatever their case.
_key = str.casefold


def at_site(
    statements: Sequence[Statement], site: str | None, known: Iterable[str], notify: Notify
) -> list[Statement]:
    """Return this site's rules, with each consumer written in full.

    A provider is a site, unless something provides to it or it is among the `known` consumers.
    """
    named = {_key(statement.consumer) for statement in statements}
    in_full = (statement.consumer for statement in statements if not statement.provider)
    paths = {path for full in (*known, *in_full) for path in _with_parents(full)}
    consumers = (named | {_key(path) for path in paths}) - {_key(site or "")}
    sites: dict[str, Statement] = {}
    for statement in statements:
        if statement.provider and _key(statement.provider.partition("/")[0]) not in consumers:
            sites.setdefault(_key(statement.provider), statement)
    others = {*sites} - {_key(site) if site else next(iter(sites), "")}
    if others:
        names = ", ".join(repr(first.provider[:80]) for first in list(sites.values())[:10])
        place = next(first.place for name, first in sites.items() if name in others)
        if not site or _key(site) not in sites:
            raise InvalidSite(
                f"{place}: The rules are for the sites {names}. Name this one as site in "
                "[sharing], or with --site."
            )
        notify(f"Of the sites {names}, only the rules of {site!r} are read.")
    # By each name that a consumer goes by: its providers, and its own spelling.
    above: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for statement in statements:
        provider = "" if _key(statement.provider) in sites else statement.provider
        above[_key(statement.consumer)].add((provider, statement.consumer))
    for path in paths:
        above.setdefault(_key(path), {("", path)})
    ours = []
    for statement in statements:
        if _key(statement.provider) not in others:
            provider = "" if _key(statement.provider) in sites else statement.provider
            with statement.place.blamed():
                consumer = _full_name(provider, statement.consumer, above)
            ours.append(replace(statement, provider="", consumer=consumer))
    return ours


def _with_parents(consumer: str) -> list[str]:
    steps = consumer.split("/", _DEEPEST)
    return ["/".join(steps[: depth + 1]) for depth in range(len(steps))]


def _full_name(provider: str, consumer: str, above: Mapping[str, set[tuple[str, str]]]) -> str:
    if _key(consumer).startswith(f"{_key(provider)}/"):
        return consumer
    for _ in range(_DEEPEST):
        if not provider:
            return consumer
        found = above.get(_key(provider), {("", provider)})
        if len(found) > 1:
            raise InvalidSite(
                f"The provider {provider!r:.80} could be any of "
                f"{', '.join(sorted('/'.join(filter(None, each)) for each in found)):.200}. "
                "Write it in full, and spell each name one way."
            )
        ((provider, name),) = found
        consumer = f"{name}/{consumer}"
    raise InvalidSite(
        f"The providers of this rule form a circle, or are over {_DEEPEST} deep. "
        "Let a site provide to the first of them."
    )
