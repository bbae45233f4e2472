from concurrent.futures import ThreadPoolExecutor

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.delivery.usage import Sample
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.site import Site
from quartermaster.services.usage.review import review_usage
from quartermaster.services.usage.samples import report_usage
from tests.support.parts import ALICE, DAY, MINUTE, MONDAY, once


def test_overlapping_reports_at_once_store_each_sample_once(deployment):
    now = MONDAY + DAY
    with Site.open(deployment.url) as site, ThreadPoolExecutor(4) as threads:
        key = create_agreement(site, ALICE, Offer((once(4, 0, 99),)), MONDAY).key

        def report(first):
            samples = [Sample("main", MONDAY + n * MINUTE, 5) for n in range(first, first + 50)]
            report_usage(site, ALICE, key, samples, None, now)

        list(threads.map(report, range(0, 80, 10)))
        (review,) = review_usage(site, ALICE, key, 28, now)
    assert (review.samples, review.above_peak) == (120, 120)
    assert review.share.time == MONDAY + 119 * MINUTE
