"""One part of an agreement as a Slurm batch script."""

import math
import os
import re
import shlex
from collections.abc import Sequence
from datetime import datetime, timedelta

from quartermaster.cli.output import utc_text, visible
from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.model.agreements.parts import Part
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.delivery.status import Delivery
from quartermaster.model.errors import InvalidRequest, QuartermasterError, did_you_mean
from quartermaster.model.units import conversion
from quartermaster.services.delivery.schedules import FOREVER, ActivePeriod, Schedule

# By a pool's units, the options for their number and for the memory of each.
_OPTIONS = {
    "node": ("nodes", "mem"),
    "core": ("ntasks", "mem-per-cpu"),
    "gpu": ("gpus", "mem-per-gpu"),
}
_MINUTE = timedelta(minutes=1)
# Left for the scheduler to come round. The site shortens a job that it reaches later.
_SCHEDULING = timedelta(seconds=30)


def part_of(agreement: Agreement, name: str | None) -> Part:
    parts = {part.name: part for part in agreement.parts}
    if name is None and len(parts) == 1:
        return agreement.parts[0]
    if name is None or name not in parts:
        hint = did_you_mean(name[:80], parts) if name else ""
        raise InvalidRequest(f"Give --part with one of: {', '.join(parts)}.{hint}")
    return parts[name]


def batch_script(
    schedule: Schedule,
    delivery: Delivery,
    command: Sequence[str],
    now: datetime,
    *,
    at_peak: bool = False,
) -> tuple[str, list[str]]:
    """Return the script for the current or else the next active period, and any warnings."""
    agreement, pool = schedule.agreement, schedule.pool
    if agreement.state is not State.OBSERVED:
        raise QuartermasterError(
            f"The agreement is {agreement.state.in_words}, so no job can run in it."
        )
    if (names := _OPTIONS.get(pool.units.strip().lower().removesuffix("s"))) is None:
        raise InvalidRequest(
            f'Pool "{pool.name}" counts {pool.units}. A batch script needs nodes or cores, or GPUs.'
        )
    if (period := schedule.next_period(now)) is None:
        raise QuartermasterError(f'Part "{delivery.part}" has no time left. Book again.')
    start = max(period.start, now)
    amount, end = _extent(period, start, math.inf if at_peak else delivery.acquired)
    if not amount:
        raise QuartermasterError(
            f'Part "{delivery.part}" has no {pool.units} of its own at {utc_text(start)}. '
            "Give --peak for a job that bursts."
        )
    if end - start < _MINUTE:
        raise QuartermasterError(
            f"Less than a minute is left, which is Slurm's shortest limit. "
            f"Ask again after {utc_text(end)} for a later occurrence, or book more."
        )
    reservation, warnings = _reservation(delivery, pool.name, start - now)
    floor = period.level_at(start).floor
    if reservation and amount > math.ceil(round(floor, 6)):
        if at_peak:
            warnings.append(
                "This job bursts. It waits while others have the headroom, and beyond the "
                "allowance it costs the pool's price and can be cancelled."
            )
        if names[0] != "nodes" and not at_peak:
            warnings.append(
                f"Acquired {pool.units} can lie in further reservations; a job runs in only one."
            )
        elif names[0] != "nodes" and floor:
            reservation += "," + reservation.replace(".", "-burst.", 1)
    length = max(end - start - _SCHEDULING, _MINUTE) if reservation else end - start
    options = {
        "job-name": agreement.name or agreement.agreement_id,
        "reservation": reservation,
        names[0]: amount,
        names[1]: _memory(schedule),
        # A reservation holds its jobs until it starts, whichever occurrence it then stands for.
        # Slurm would read a date on the clock of whoever submits it.
        "begin": f"uts{math.ceil(start.timestamp())}" if start > now and not reservation else None,
        "time": _limit(length) if end < FOREVER else None,
    }
    span = f"{utc_text(start)} to {utc_text(end if end < FOREVER else None)}"
    about = f'Agreement "{agreement.agreement_id}", part "{delivery.part}": {span}.'
    lines = [
        "#!/bin/bash",
        *(f"#SBATCH --{key}={_for_sbatch(str(value))}" for key, value in options.items() if value),
        *(f"# {visible(remark)}" for remark in (about, *warnings)),
        "",
        "exec -- " + (" ".join(map(_for_bash, command)) or '"$@"'),
    ]
    return "\n".join(lines), warnings


def _extent(period: ActivePeriod, start: datetime, acquired: float) -> tuple[int, datetime]:
    """Return the amount at the start, rounded up as Slurm does, and when it first drops."""
    levels = [level for level in period.levels if level.end > start]
    amounts = [math.ceil(round(level.floor + level.extra(acquired), 6)) for level in levels]
    drops = (lv.start for lv, amount in zip(levels, amounts, strict=True) if amount < amounts[0])
    return amounts[0], next(drops, levels[-1].end)


def _reservation(delivery: Delivery, pool: str, wait: timedelta) -> tuple[str | None, list[str]]:
    if delivery.reservation is None:
        return None, [
            f'Pool "{pool}" is not enforced by Slurm, so the script names no reservation '
            "and the job will queue like any other."
        ]
    warnings = [delivery.problem] if delivery.problem else []
    if wait > SlurmSetup.lead_time:
        warnings.append(
            "sbatch takes this script from a day before each occurrence, unless the site has set "
            "another lead time."
        )
    return delivery.reservation, warnings


def _memory(schedule: Schedule) -> str | None:
    if not (amount := schedule.each.get("memory")):
        return None
    size = conversion(schedule.pool.dimensions["memory"].units, "MiB")
    # To Slurm, 0 is all the memory of a node.
    return f"{max(math.floor(amount * size), 1)}M"


def _limit(length: timedelta) -> str:
    """Format a time limit, rounded down since Slurm would round seconds up to a minute."""
    hours, minutes = divmod(length // _MINUTE, 60)
    return f"{hours // 24}-{hours % 24:02}:{minutes:02}:00"


def _for_sbatch(text: str) -> str:
    """Quote a value for sbatch, which reads a backslash as an escape inside any quotes."""
    if re.fullmatch(r"[\w.:-]+", text, re.ASCII):
        return text
    return '"' + re.sub(r'["\\]', r"\\\g<0>", visible(text)) + '"'


def _for_bash(word: str) -> str:
    """Quote a word on one line: sbatch looks for directives in later lines, even in quotes."""
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(word)) + "'"
