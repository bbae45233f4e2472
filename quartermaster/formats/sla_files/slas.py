"""Turn what a file states into a checked usage SLA."""

import re
from datetime import timedelta
from decimal import Decimal

from quartermaster.formats.parsing.times import parse_length
from quartermaster.formats.sla_files.statements import StatedLimit, Statement
from quartermaster.model.errors import InvalidSite
from quartermaster.model.sharing import Limit, Policy, Sla
from quartermaster.model.site_rules import check_sla

_SHARE = re.compile(r"(\d{1,20}(?:[.,]\d{0,20})?|[.,]\d{1,20})\s*(%?)")
_EVERYTHING = Limit(timedelta(hours=1), 1)


def sla_of(statement: Statement, pool: str, default: Policy | None) -> Sla:
    with statement.place.blamed():
        implied = Policy.COMMITMENT if statement.burst else Policy.FIXED
        policy = statement.policy or default or implied
        if not statement.epoch and policy is not Policy.NO_LIMIT:
            raise InvalidSite('Add an epoch, like epoch = { interval = "1h", share = "10%" }.')
        epoch = _limit(statement.epoch, "epoch") if statement.epoch else _EVERYTHING
        burst = _limit(statement.burst, "burst") if statement.burst else epoch
        sla = Sla(pool=pool, consumer=statement.consumer, policy=policy, epoch=epoch, burst=burst)
        check_sla(sla)
    return sla


def _limit(stated: StatedLimit, name: str) -> Limit:
    interval = parse_length(stated.interval.replace(",", "."), f"The {name} interval")
    if found := _SHARE.fullmatch(stated.share.strip()):
        share = Decimal(found[1].replace(",", ".")) / (100 if found[2] else 1)
        if share <= 1:
            return Limit(interval, float(share))
    raise InvalidSite(
        f"The {name} share {stated.share!r:.80} is not from 0% to 100%. Write it like 10% or 0.1."
    )
