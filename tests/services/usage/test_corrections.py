import random
from dataclasses import replace

import numpy as np

from quartermaster.forecast.usage_correction import is_exceeded, usual_usage
from quartermaster.model.agreements.parts import Term
from quartermaster.model.agreements.quantities import Constant, Pmf
from quartermaster.model.delivery.usage import Sample
from quartermaster.model.time.deviations import Skip, Spike
from quartermaster.model.time.instants import to_instant
from quartermaster.services.usage.review import review_usage
from quartermaster.services.usage.samples import report_usage
from tests.support import POOLS
from tests.support.parts import ALICE, DAY, HOUR, MONDAY, once


def test_a_part_that_is_over_has_a_correction_that_fits_or_a_reason(site, clock, book):
    draw, cases, outcomes = random.Random(1), [], set()
    skip = Skip(MONDAY + 2 * HOUR, MONDAY + 9 * HOUR)
    spike = Spike(MONDAY + 3 * HOUR, MONDAY + 8 * HOUR, Constant(0.01))
    for n in range(60):
        terms = draw.choice(
            [{}, {}, {"skips": (skip,)}, {"spikes": (spike,)}, {"fixed": (Term.INTERVALS,)}]
        )
        amount = draw.choice([0.05, Pmf(((0, 0.9), (0.05, 0.1)))])
        part = replace(once(amount, 0, draw.choice([12, 999, 999]), **terms), name=f"p{n}")
        busy = draw.choice([range(1), range(3, 8), range(999), range(9, 999, 24)])
        hours = range(draw.choice([-30, 0]), draw.choice([1, 10, 60, 200]))
        cases.append((part, {MONDAY + h * HOUR: draw.uniform(1, 3) * (h in busy) for h in hours}))
    agreement = book(*(part for part, _ in cases))
    clock.now = MONDAY + 9 * DAY
    samples = [Sample(part.name, *each) for part, used in cases for each in used.items()]
    report_usage(site, ALICE, agreement.key, samples, None, clock.now)
    reviews = review_usage(site, ALICE, agreement.key, 28, clock.now)
    for (_, used), review in zip(cases, reviews, strict=True):
        assert bool(review.correction) + bool(review.reason) == review.over
        outcomes.add(review.reason or bool(review.correction))
        if better := review.correction:
            usage = np.array([to_instant(time) for time in used]), np.array([*used.values()])
            assert not is_exceeded(better, POOLS[0], *usual_usage(better, *usage))
    # Within, corrected, ended, fixed, too few samples, fitting now, and in skips or spikes.
    assert len(outcomes) == 7
