from datetime import timedelta

import pytest

from quartermaster.client import InvalidRequest, NoCapacity, Offer, Sample, Share
from quartermaster.model import limits
from tests.support.parts import HOUR, MONDAY, once


@pytest.fixture
def handle(client, clock):
    handle = client.reserve(Offer((once(2, 0, 999),)))
    clock.now = MONDAY + 48 * HOUR
    return handle


def hourly(amount):
    return [Sample("main", MONDAY + hour * HOUR, amount) for hour in range(48)]


def test_a_tenant_reports_reviews_and_corrects(handle):
    handle.report_usage(hourly(5))
    (review,) = handle.review_usage()
    assert (review.samples, review.above_peak, review.over) == (48, 48, True)
    assert review.share == Share(MONDAY + 47 * HOUR, 5, 5)
    assert handle.review_usage(days=1)[0].samples == 24
    corrected = handle.correct_profiles()
    assert (corrected.version, corrected.parts) == (2, (review.correction,))
    assert handle.correct_profiles().version == 2


def test_a_correction_that_does_not_fit_changes_nothing(handle):
    handle.report_usage(hourly(12))
    with pytest.raises(NoCapacity):
        handle.correct_profiles()
    assert handle.read().version == 1


def test_a_report_of_several_batches_is_stored_or_refused_whole(handle, clock, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLES", 10)
    for bad in (Sample("main", clock.now + timedelta(days=1), 1), Sample("x", MONDAY + HOUR, 1)):
        with pytest.raises(InvalidRequest):
            handle.report_usage([*hourly(1), bad])
    assert handle.review_usage()[0].samples == 0
    handle.report_usage([*hourly(9), *hourly(1)])
    (review,) = handle.review_usage()
    assert (review.samples, review.over) == (48, False)
