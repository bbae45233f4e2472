"""Turn an offer into one that fits as it stands: no choice, window or range left, every pool named.

Depth first, in the tenant's order of preference. The ledgers are left as they were.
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
from quartermaster.model.time.text import check_ahead
from quartermaster.planner.placement.context import PlanningContext
from quartermaster.planner.placement.matching import pools_for, within_constraints
from quartermaster.planner.placement.quota_fit import earliest_permitted, largest_permitted
from quartermaster.planner.placement.ranges import largest_ranges

# Packing is hard in general, so the search has an end. Real offers take a try or two for each part.
_TRIES = 2_000

Item = Part | Choice


@dataclass(frozen=True)
class _Picks:
    parts: tuple[Part, ...] = ()
    foreign: tuple[Foreign, ...] = ()
    # Optional parts and further options of a OneOrMore: tried once all that is required fits.
    extras: tuple[Part | Option, ...] = ()


def arrange(desk: PlanningContext, offer: Offer) -> Offer:
    """Raises NoCapacity, PolicyRefused or InvalidOffer if no arrangement fits."""
    return _Search(desk, offer).arrangement()


def first_preference(desk: PlanningContext, offer: Offer) -> Offer:
    """The arrangement that the tenant would like best, whether it fits or not. Ranges stay."""
    search = _Search(desk, offer, regardless=True)
    picks = search.required()
    return replace(offer, parts=picks.parts, choices=(), foreign=picks.foreign)


class _Search:
    def __init__(self, desk: PlanningContext, offer: Offer, regardless: bool = False) -> None:
        self._desk, self._offer, self._regardless = desk, offer, regardless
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
                stack.enter_context(self._desk.tentative(*picks.parts[tentative:]))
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
        """Lack of capacity says most: it means that the offer was right in every other way."""
        if not self._failures:
            return InvalidOffer("No option of the offer has a part to book. Add one.")
        telling = (
            f for kind in (NoCapacity, PolicyRefused) for f in self._failures if isinstance(f, kind)
        )
        return next(telling, self._failures[0])

    def _solve_option(self, option: Option, rest: tuple[Item, ...], picks: _Picks) -> _Picks | None:
        optional = () if self._regardless else tuple(p for p in option.parts if p.is_optional)
        required = [part for part in option.parts if self._regardless or not part.is_optional]
        picks = _Picks(picks.parts, picks.foreign + option.foreign, picks.extras + optional)
        return self._solve((*required, *option.choices, *rest), picks)

    def _solve(self, items: tuple[Item, ...], picks: _Picks) -> _Picks | None:
        if not items:
            return self._settle_windows(picks)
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
        for nth, placed in enumerate(self._placings(part, picks)):
            if nth and self._is_hopeless(rest, picks):
                break
            now = () if placed.duration or self._regardless else (placed,)
            if now and (failure := self._why_not(placed, picks)):
                self._failures.append(failure)
                continue
            # The last part need not be counted against anything.
            unsettled = rest or any(earlier.duration for earlier in picks.parts)
            with self._desk.tentative(*now if unsettled else ()):
                if found := self._solve(rest, replace(picks, parts=(*picks.parts, placed))):
                    return found
        return None

    def _why_not(self, part: Part, picks: _Picks) -> QuartermasterError | None:
        together = [*(p for p in picks.parts if not p.duration), part]
        if shortfall := self._desk.shortfall(part):
            return self._desk.lack_of_room([p for p in together if p.pool == part.pool], shortfall)
        return self._desk.refusal(together)

    def _is_hopeless(self, rest: tuple[Item, ...], picks: _Picks) -> bool:
        """Jump back past a decision that has no bearing on the item that last found no room."""
        stuck = self._dead_end
        if not any(stuck is item for item in rest) or stuck is None:
            return False
        hopeless = self._solve((stuck,), picks) is None
        self._dead_end = stuck
        return hopeless

    def _placings(self, part: Part, picks: _Picks) -> Iterator[Part]:
        """The part in each pool that it may go to, as far as rules other than capacity decide."""
        desk = self._desk
        pools = [ledger.pool for ledger in desk.ledgers.values()]
        zones = {p.name: desk.ledgers[p.placed_in].pool.attributes.get(ZONE) for p in picks.parts}
        try:
            part = self._from_now(part)
            pools = pools_for(part, pools)
        except InvalidOffer as error:
            self._failures.append(error)
            return
        # A pool that needs approval comes last, and only if the tenant will wait or has no other.
        at_once = [pool for pool in pools if not pool.approval]
        later = [pool for pool in pools if pool.approval and (desk.may_wait or not at_once)]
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
        desk = self._desk
        if part == desk.current.get(part.name):
            return part
        check_ahead(part.end, f'Part "{part.name}": endTime', desk.now)
        if part.start >= desk.now or desk.has_started(part):
            return part
        spikes = [replace(s, start=max(s.start, desk.now)) for s in part.spikes if s.end > desk.now]
        return replace(part, start=desk.now, spikes=tuple(spikes))

    def _allowed(self, part: Part) -> Part:
        earlier = self._desk.current.get(part.name)
        if part == earlier:
            return part
        stays = earlier is not None and (earlier.start, earlier.pool) == (part.start, part.pool)
        pool = self._desk.ledgers[part.placed_in].pool
        return within_constraints(part, pool, None if stays else self._desk.now)

    def _settle_windows(self, picks: _Picks) -> _Picks | None:
        """Parts with the same window and duration start together, as early as they can."""
        settled = [part for part in picks.parts if not part.duration]
        flexible = sorted((part for part in picks.parts if part.duration), key=_window)
        with ExitStack() as stack:
            for _, group in groupby(flexible, key=_window):
                try:
                    parts = self._earliest(list(group), settled)
                except (InvalidOffer, NoCapacity, PolicyRefused) as error:
                    self._failures.append(error)
                    return None
                stack.enter_context(self._desk.tentative(*parts))
                settled += parts
        return replace(picks, parts=tuple(settled)) if flexible else picks

    def _earliest(self, group: Sequence[Part], settled: Sequence[Part]) -> list[Part]:
        desk, window = self._desk, group[0]
        notices = (desk.ledgers[part.placed_in].pool.constraints.min_notice for part in group)
        start = max([window.start, *(desk.now + notice for notice in notices if notice)])
        length = window.duration or timedelta(0)
        start = min(start, window.end - length) if window.end else start
        end = start + length
        parts = [self._allowed(replace(p, start=start, end=end, duration=None)) for p in group]
        if self._regardless:
            return parts
        shortfall = desk.first_shortfall(parts)
        if not (
            failure := NoCapacity(shortfall) if shortfall else desk.refusal([*settled, *parts])
        ):
            return parts
        self._count_try()
        latest = window.end - end if window.end else None
        if (moved := earliest_permitted(desk, parts, settled, latest)) is None:
            raise failure
        return [self._allowed(part) for part in moved]

    def _grown(self, parts: Sequence[Part]) -> list[Part]:
        """Ranges grow last, so that none takes what another part needs."""
        desk, grown = self._desk, list(parts)
        for nth, part in enumerate(parts):
            if part.has_ranges:
                with desk.tentative(*(p for p in grown if p is not part and p.pool == part.pool)):
                    ledger = desk.ledgers[part.placed_in]
                    grown[nth] = largest_ranges(ledger, part, desk.tenant, desk.now)
        ranged = {part.name: part for part in parts if part.has_ranges}
        return largest_permitted(desk, grown, ranged) if ranged else grown


def _window(part: Part) -> tuple[object, ...]:
    return part.start, part.end is None, part.end or part.start, part.duration
