"""From what a file states to usage SLAs that agree with each other."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal

from quartermaster.formats.parsing.times import parse_length
from quartermaster.formats.sla_files.statements import Place, StatedLimit, Statement
from quartermaster.model.errors import InvalidSite
from quartermaster.model.limits import check_identifier
from quartermaster.model.sharing import Limit, Policy, Sla

_SHARE = re.compile(r"(\d{1,20}(?:[.,]\d{0,20})?|[.,]\d{1,20})\s*(%?)")
_EVERYTHING = Limit(timedelta(hours=1), 1)
# Thirds that were rounded by a float still add up to a whole.
_WHOLE = 1 + 1e-9


def check_consumer(name: str) -> None:
    for step in name.split("/"):
        check_identifier(step, "The name")


def sla_of(statement: Statement, pool: str, default: Policy | None) -> Sla:
    with statement.place.blamed():
        check_consumer(statement.consumer)
        implied = Policy.COMMITMENT if statement.burst else Policy.FIXED
        policy = statement.policy or default or implied
        if not statement.epoch and policy is not Policy.NO_LIMIT:
            raise InvalidSite('Add an epoch, like epoch = { interval = "1h", share = "10%" }.')
        epoch = _limit(statement.epoch, "epoch") if statement.epoch else _EVERYTHING
        burst = _limit(statement.burst, "burst") if statement.burst else epoch
        if burst.share < epoch.share:
            raise InvalidSite(
                f"The burst share ({burst}) is below the epoch share ({epoch}). "
                "Raise it, or swap the two."
            )
        if burst.interval > epoch.interval:
            raise InvalidSite(
                f"The burst ({burst}) is longer than the epoch ({epoch}). "
                "Shorten it, or swap the two."
            )
    return Sla(pool=pool, consumer=statement.consumer, policy=policy, epoch=epoch, burst=burst)


def _limit(stated: StatedLimit, name: str) -> Limit:
    interval = parse_length(stated.interval.replace(",", "."), f"The {name} interval")
    if found := _SHARE.fullmatch(stated.share.strip()):
        share = Decimal(found[1].replace(",", ".")) / (100 if found[2] else 1)
        if share <= 1:
            return Limit(interval, float(share))
    raise InvalidSite(
        f"The {name} share {stated.share!r:.80} is not from 0% to 100%. Write it like 10% or 0.1."
    )


def check_together(slas: Iterable[tuple[Place, Sla]]) -> None:
    first: dict[tuple[str, str], Place] = {}
    given: dict[tuple[str, str], float] = defaultdict(float)
    for place, sla in slas:
        if earlier := first.get((sla.pool, sla.consumer)):
            raise InvalidSite(
                f'{place}: "{sla.consumer}" already has a share of "{sla.pool}", at {earlier}. '
                "Keep one of the two."
            )
        first[sla.pool, sla.consumer] = place
        if sla.policy is not Policy.NO_LIMIT:
            given[sla.pool, sla.provider] += sla.epoch.share
        if (total := given[sla.pool, sla.provider]) > _WHOLE:
            provider = f'"{sla.provider}"' if sla.provider else "the site"
            raise InvalidSite(
                f'{place}: With this rule, {provider} gives out {total * 100:.10g}% of "{sla.pool}"'
                ". Lower its epoch shares until they add up to at most 100%."
            )
