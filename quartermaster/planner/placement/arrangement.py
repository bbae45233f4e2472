"""Resolving an offer's choices, pools, windows and ranges into terms that fit.

A depth-first search, in the tenant's order of preference. The ledgers are left as they were.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import groupby

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.choices import Choice, Foreign, Option
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.requirements import ZONE
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import InvalidOffer, QuartermasterError
from quartermaster.model.sharing import PolicyRefused
from quartermaster.model.time.offsets import as_meant
from quartermaster.model.time.text import check_ahead
from quartermaster.planner.placement.context import PlanningContext
from quartermaster.planner.placement.matching import pools_for, within_constraints
from quartermaster.planner.placement.shifting import earliest_permitted
from quartermaster.planner.placement.shrinking import largest_permitted, largest_ranges

# Packing is hard in general, so the search has an end. Real offers take a try or two for each part.
_TRIES = 2_000

Item = Part | Choice


@dataclass(frozen=True)
class _Picks:
    parts: tuple[Part, ...] = ()
    foreign: tuple[Foreign, ...] = ()
    # Optional parts and further options of a OneOrMore: tried once all that is required fits.
    extras: tuple[Part | Option, ...] = ()


def arrange(context: PlanningContext, offer: Offer) -> Offer:
    """Return terms that fit, or raise NoCapacity, PolicyRefused or InvalidOffer."""
    return _Search(context, offer).arrangement()


def first_preference(context: PlanningContext, offer: Offer) -> Offer:
    """Return the arrangement that the tenant likes best, even if it does not fit. Ranges stay."""
    picks = _Search(context, offer, ignore_room=True).required()
    return replace(offer, parts=picks.parts, choices=(), foreign=picks.foreign)


class _Search:
    def __init__(self, context: PlanningContext, offer: Offer, ignore_room: bool = False) -> None:
        self._context, self._offer, self._ignore_room = context, offer, ignore_room
        self._failures: list[QuartermasterError] = []
        self._dead_end: Item | None = None
        self._tries = 0

    def required(self) -> _Picks:
        if (picks := self._solve_option(self._offer.tree, (), _Picks())) is None:
            raise self._failure()
        return picks

    def arrangement(self) -> Offer:
        picks, ignored = self.required(), list(self._offer.ignored)
        plain = not (self._offer.choices or any(part.has_ranges for part in picks.parts))
        if plain and picks.parts == self._offer.parts:
            return self._offer
        with ExitStack() as stack:
            tentative = 0
            while picks.extras:
                stack.enter_context(self._context.tentative(*picks.parts[tentative:]))
                tentative = len(picks.parts)
                extra, picks = picks.extras[0], replace(picks, extras=picks.extras[1:])
                if isinstance(extra, Option):
                    picks = self._solve_option(extra, (), picks) or picks
                elif more := self._place(extra, (), picks):
                    picks = more
                else:
                    ignored.append(extra)
        if not picks.parts:
            raise self._failure()
        order = {part.name: nth for nth, part in enumerate(self._offer.tree.every_part())}
        parts = sorted(self._grown(picks.parts), key=lambda part: order[part.name])
        booked = {part.name for part in (*parts, *ignored)}
        rules = (
            replace(rule, parts=names)
            for rule in self._offer.zone_rules
            if len(names := tuple(name for name in rule.parts if name in booked)) > 1
        )
        return replace(
            self._offer,
            parts=tuple(parts),
            choices=(),
            foreign=picks.foreign,
            ignored=tuple(ignored),
            zone_rules=tuple(rules),
        )

    def _failure(self) -> QuartermasterError:
        """Pick the error to report. NoCapacity is best: it means that all else was right."""
        if not self._failures:
            return InvalidOffer("No option of the offer has a part to book. Add one.")
        kinds = NoCapacity, PolicyRefused
        ranked = (f for kind in kinds for f in self._failures if isinstance(f, kind))
        return next(ranked, self._failures[0])

    def _solve_option(self, option: Option, rest: tuple[Item, ...], picks: _Picks) -> _Picks | None:
        optional = () if self._ignore_room else tuple(p for p in option.parts if p.is_optional)
        required = [part for part in option.parts if self._ignore_room or not part.is_optional]
        picks = _Picks(picks.parts, picks.foreign + option.foreign, picks.extras + optional)
        return self._solve((*required, *option.choices, *rest), picks)

    def _solve(self, items: tuple[Item, ...], picks: _Picks) -> _Picks | None:
        if not items:
            return self._resolve_windows(picks)
        item, rest = items[0], items[1:]
        self._dead_end = None
        if isinstance(item, Part):
            found = self._place(item, rest, picks)
        else:
            found = self._choose(item, rest, picks)
        if found is None and not any(self._dead_end is later for later in rest):
            self._dead_end = item
        return found

    def _choose(self, choice: Choice, rest: tuple[Item, ...], picks: _Picks) -> _Picks | None:
        for nth, option in enumerate(choice.options):
            if nth and self._is_hopeless(rest, picks):
                break
            others = choice.options[nth + 1 :] if choice.kind == "OneOrMore" else ()
            more = replace(picks, extras=picks.extras + others)
            if found := self._solve_option(option, rest, more):
                return found
        return None

    def _place(self, part: Part, rest: tuple[Item, ...], picks: _Picks) -> _Picks | None:
        for nth, placed in enumerate(self._placements(part, picks)):
            if nth and self._is_hopeless(rest, picks):
                break
            now = () if placed.duration or self._ignore_room else (placed,)
            if now and (failure := self._why_not(placed, picks)):
                self._failures.append(failure)
                continue
            # The last part need not be counted against anything.
            unsettled = rest or any(earlier.duration for earlier in picks.parts)
            with self._context.tentative(*now if unsettled else ()):
                if found := self._solve(rest, replace(picks, parts=(*picks.parts, placed))):
                    return found
        return None

    def _why_not(self, part: Part, picks: _Picks) -> QuartermasterError | None:
        together = [*(p for p in picks.parts if not p.duration), part]
        if shortfall := self._context.shortfall(part):
            return self._context.lack_of_room(together, shortfall)
        return self._context.refusal(together)

    def _is_hopeless(self, rest: tuple[Item, ...], picks: _Picks) -> bool:
        """Whether the item that last failed still fails without this decision (backjumping)."""
        stuck = self._dead_end
        if not any(stuck is item for item in rest) or stuck is None:
            return False
        hopeless = self._solve((stuck,), picks) is None
        self._dead_end = stuck
        return hopeless

    def _placements(self, part: Part, picks: _Picks) -> Iterator[Part]:
        """Yield the part in each pool that every rule but capacity allows."""
        context = self._context
        zones = {p.name: context.pool_of(p).attributes.get(ZONE) for p in picks.parts}
        try:
            part = as_meant(self._from_now(part), context.current.get(part.name), context.now)
            pools = pools_for(part, context.pools)
        except InvalidOffer as error:
            self._failures.append(error)
            return
        # A pool that needs approval comes last, and only if the tenant will wait or has no other.
        at_once = [pool for pool in pools if not pool.approval]
        later = [pool for pool in pools if pool.approval and (context.may_wait or not at_once)]
        for pool in at_once + later:
            self._count_try()
            zones[part.name] = pool.attributes.get(ZONE)
            try:
                for rule in self._offer.zone_rules:
                    if not rule.allows(zones):
                        raise InvalidOffer(f"No pools here can put {rule}. Drop or ease that rule.")
                placed = part if part.pool else replace(part, pool=pool.name)
                placed = placed if placed.duration else self._allowed(placed)
            except InvalidOffer as error:
                self._failures.append(error)
            else:
                yield placed

    def _count_try(self) -> None:
        self._tries += 1
        if self._tries > _TRIES:
            failure = self._failure()
            if isinstance(failure, NoCapacity | PolicyRefused):
                raise failure
            raise InvalidOffer("The offer has too many combinations to try. Give fewer choices.")

    def _from_now(self, part: Part) -> Part:
        now = self._context.now
        if part == self._context.current.get(part.name):
            return part
        if self._context.has_started(part):
            check_ahead(part.end, f'Part "{part.name}": endTime', now)
            return replace(part, from_now=())
        return part.starting_at(now) if part.from_now or part.start < now else part

    def _allowed(self, part: Part) -> Part:
        earlier = self._context.current.get(part.name)
        if part == earlier:
            return part
        stays = earlier is not None and (earlier.start, earlier.pool) == (part.start, part.pool)
        now = None if stays else self._context.now
        return within_constraints(part, self._context.pool_of(part), now)

    def _resolve_windows(self, picks: _Picks) -> _Picks | None:
        """Give flexible parts their earliest start. Equal windows and durations start together."""
        settled = [part for part in picks.parts if not part.duration]
        flexible = sorted((part for part in picks.parts if part.duration), key=_window)
        with ExitStack() as stack:
            for _, group in groupby(flexible, key=_window):
                try:
                    parts = self._earliest(list(group), settled)
                except (InvalidOffer, NoCapacity, PolicyRefused) as error:
                    self._failures.append(error)
                    return None
                stack.enter_context(self._context.tentative(*parts))
                settled += parts
        return replace(picks, parts=tuple(settled)) if flexible else picks

    def _earliest(self, group: Sequence[Part], settled: Sequence[Part]) -> list[Part]:
        context, window = self._context, group[0]
        notices = (context.pool_of(part).constraints.min_notice for part in group)
        start = max([window.start, *(context.now + notice for notice in notices if notice)])
        length = window.duration or timedelta(0)
        start = min(start, window.end - length) if window.end else start
        end = start + length
        parts = [self._allowed(replace(p, start=start, end=end, duration=None)) for p in group]
        if self._ignore_room:
            return parts
        shortfall = context.first_shortfall(parts)
        failure = NoCapacity(shortfall) if shortfall else context.refusal([*settled, *parts])
        if not failure:
            return parts
        self._count_try()
        latest = window.end - end if window.end else None
        if (moved := earliest_permitted(context, parts, settled, latest)) is None:
            raise failure
        return [self._allowed(part) for part in moved]

    def _grown(self, parts: Sequence[Part]) -> list[Part]:
        """Grow each range as far as fits. Done last, so that none takes what a part needs."""
        context, grown = self._context, list(parts)
        for nth, part in enumerate(parts):
            if part.has_ranges:
                others = (p for p in grown if p is not part and p.pool == part.pool)
                with context.tentative(*others):
                    ledger = context.ledgers[part.placed_in]
                    grown[nth] = largest_ranges(ledger, part, context.tenant, context.now)
        ranged = {part.name: part for part in parts if part.has_ranges}
        return largest_permitted(context, grown, ranged) if ranged else grown


def _window(part: Part) -> tuple[object, ...]:
    return part.start, part.end is None, part.end or part.start, part.duration
