from dataclasses import replace

import pytest

from quartermaster.model.agreements.quantities import Constant, Range, Uniform
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import AgreementIdInUse, InvalidOffer, Unavailable
from quartermaster.services import ledger_cache
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.agreements.queries import history, read_agreement
from quartermaster.services.site import Site
from quartermaster.store.capacity.entries import EntryRepository
from tests.support.parts import ALICE, BOB, HOUR, MONDAY, once


def test_an_agreement_reads_back_as_it_was_admitted(book, site, clock):
    agreement = book(once(3, group="shop", fixed=("start",)), name="Shop")
    assert read_agreement(site, ALICE, agreement.key, clock.now) == agreement
    assert agreement.termination_time == MONDAY + 17 * HOUR


def test_a_refusal_says_when_where_and_how_much_but_not_who(book):
    book(once(6), by=BOB, agreement_id="secret")
    with pytest.raises(NoCapacity) as refusal:
        book(once(5, 16, 18))
    assert str(refusal.value) == (
        'Pool "compute" is short by 1 node from 2027-02-01 16:00 UTC to 17:00 UTC; '
        'at most 4 fit then. Ask for less or for another time in part "main".'
    )


def test_a_request_far_above_the_pool_is_short_by_what_it_asked(book):
    with pytest.raises(NoCapacity) as refusal:
        book(once(1e6))
    assert refusal.value.shortfall.short_by == 999_990


def test_parts_are_admitted_all_or_nothing(book):
    disks = once(Constant(3, units="TiB"), name="disks", pool="storage")
    with pytest.raises(NoCapacity, match="storage"):
        book(once(10), disks)
    assert book(once(10)).parts == (once(10),)


def test_a_range_leaves_room_for_the_parts_after_it(book):
    agreement = book(once(Range(1, 16)), once(3, name="database"))
    assert agreement.parts[0].intervals[0].quantity == Constant(7)


def test_a_start_in_the_past_means_now(book, clock):
    clock.now = MONDAY + 10 * HOUR
    assert book(once(1)).parts[0].start == clock.now


def test_an_end_in_the_past_is_refused(book, clock):
    clock.now = MONDAY + 17 * HOUR
    with pytest.raises(InvalidOffer, match=r"endTime .* has passed"):
        book(once(1))


def test_a_retried_offer_books_once_also_after_its_start(book, site, clock):
    first = book(once(6), agreement_id="a")
    clock.now = MONDAY + 10 * HOUR
    assert book(once(6.0), agreement_id="a") == first
    assert len(history(site, clock.now)) == 1


def test_each_tenant_has_its_own_agreement_ids(book):
    assert book(once(1), agreement_id="a").key != book(once(1), agreement_id="a", by=BOB).key


@pytest.mark.parametrize("other", [once(Range(1, 3)), once(Uniform(1, 2)), once(Range(1, 2), 8)])
def test_an_id_cannot_be_used_for_other_terms(book, other):
    book(once(Range(1, 2)), agreement_id="a")
    with pytest.raises(AgreementIdInUse, match="other terms"):
        book(other, agreement_id="a")


def test_a_late_retry_does_not_revive_a_terminated_agreement(book, site, clock):
    terminate(site, ALICE, book(once(6), agreement_id="a").key, None, clock.now)
    with pytest.raises(AgreementIdInUse, match="has ended"):
        book(once(6), agreement_id="a")


def test_an_unknown_pool_gets_a_suggestion(book):
    with pytest.raises(InvalidOffer, match='Did you mean "compute"'):
        book(replace(once(1), pool="compte"))


def test_a_failed_write_leaves_the_ledger_clean(book, monkeypatch):
    def fail(*_):
        raise Unavailable("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(EntryRepository, "log", fail)
        with pytest.raises(Unavailable):
            book(once(10))
    assert book(once(10)).parts == (once(10),)


def test_servers_on_one_database_see_what_the_other_books_and_frees(book, site, clock, site_url):
    with Site.open(site_url) as other:
        book(once(4), at=other)
        six = book(once(6))
        with pytest.raises(NoCapacity):
            book(once(1), at=other)
        terminate(site, ALICE, six.key, None, clock.now)
        assert book(once(Range(1, 10)), at=other).parts == (once(6),)


def test_a_restarted_site_reads_only_what_came_after_its_snapshot(
    book, site, clock, site_url, monkeypatch
):
    monkeypatch.setattr(ledger_cache, "_SNAPSHOT_CHANGES", 20)
    keys = [book(once(6, hour, hour + 1)).key for hour in range(25)]
    terminate(site, ALICE, keys[3], None, clock.now)
    monkeypatch.delattr(EntryRepository, "all")
    with Site.open(site_url) as restarted:
        granted = [book(once(Range(1, 10), h, h + 1), at=restarted) for h in (2, 3, 24)]
    assert [agreement.parts[0].intervals[0].quantity.value for agreement in granted] == [4, 10, 4]
