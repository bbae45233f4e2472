"""Days by a rule, clashes and undoing a skip, in the console."""

from quartermaster.model.time.occurrences import occurrences
from quartermaster.services.agreements import queries
from tests.support.console import change, marked

BOOK = "/console/book"
TERMS = {"pool": "compute", "start": "2027-01-04 00:00", "end": "2027-03-10 00:00"}


def test_first_mondays_are_booked_and_a_skip_is_undone(site, clock, visitor):
    alice, terms = visitor("alice"), TERMS | {"quantity": "8", "during": "first monday 9-10"}
    assert list(marked(alice.post(BOOK, 422, **terms | {"end": "never"}))) == ["during"]
    alice.post(BOOK, **terms)
    [key] = (each.key for each in queries.history(site, clock.now))

    def days():
        [part] = queries.read_any_agreement(site, key, clock.now).parts
        return [f"{each.start:%m-%d}" for each in occurrences(part)]

    change(alice, key, occurrence="2027-02-01")
    assert days() == ["01-04", "03-01"]
    change(alice, key, unskip="2027-02-01")
    assert days() == ["01-04", "02-01", "03-01"]
    page = visitor("bob").post(BOOK, **terms | {"during": "mon 9-10"})
    assert "Without what clashes" in page.xpath("//form/h3/text()")
