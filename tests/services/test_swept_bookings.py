"""A sweep takes too long to make under the locks, so changes get the one that a question made."""

from benchmarks import mix
from benchmarks.mixed_sites import fill, full_pool
from quartermaster.model.agreements.agreement import Offer
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from tests.support.parts import ALICE


def test_only_the_first_booking_in_a_full_pool_searches_outside_the_locks(tmp_path, monkeypatch):
    parts, questions, question = mix.reservations(300), [], Site.question
    pool = full_pool(parts, 0.5)
    with Site.open(sqlite_url(tmp_path)) as site:
        fill(site, pool, parts)
        monkeypatch.setattr(Site, "question", lambda *args: questions.append(1) or question(*args))
        for amount in range(1, 6):
            create_agreement(site, ALICE, Offer((mix.daily_series(amount),)), mix.NOW)
    assert len(questions) == 1
