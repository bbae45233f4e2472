import pytest

from tests.wire.booking import among, amount, book, create, end, part, resource, start


def booked(agreement):
    return {part.name: part.intervals[0].quantity.value for part in agreement.parts}


def test_exactly_one_books_the_first_option_that_fits(alice, shared):
    terms = among("ExactlyOne", part("app", 11), part("app", 7), part("app", 2))
    assert booked(book(alice, shared, terms)) == {"app": 7}


def test_one_or_more_books_all_that_fit_with_choices_inside(alice, shared):
    inner = among("ExactlyOne", part("c", 9), part("d", 3))
    terms = among("OneOrMore", part("a", 6), part("b", 6), inner)
    assert booked(book(alice, shared, terms)) == {"a": 6, "d": 3}


def test_single_terms_of_one_part_may_be_alternatives(alice, shared):
    book(alice, shared, part("busy", 10, hours=(9, 12)))
    choices = among("ExactlyOne", start(9), start(12)) + among("ExactlyOne", amount(11), amount(4))
    agreement = book(alice, shared, choices + end(17) + resource())
    assert (booked(agreement), agreement.start.hour) == ({"app": 4}, 12)


def test_outer_terms_go_to_the_option_that_completes_their_part(alice, shared):
    outer = "".join(start(9, name) + end(17, name) + resource(name=name) for name in "ab")
    terms = outer + among("ExactlyOne", amount(11, "a"), amount(5, "b"))
    assert booked(book(alice, shared, terms)) == {"b": 5}


def test_choices_about_different_parts_do_not_multiply(alice, shared):
    terms = "".join(
        start(9, name)
        + end(17, name)
        + resource("pool:storage", name=name)
        + among("ExactlyOne", amount(4096, name), amount(1, name))
        for name in map(str, range(30))
    )
    assert list(booked(book(alice, shared, terms)).values()) == [1] * 30


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        (
            among("ExactlyOne", *[start(9)] * 20)
            + among("ExactlyOne", *[end(17)] * 20)
            + resource()
            + amount(1),
            "more parts than the limit of 256",
        ),
        ("<wsag:ExactlyOne>" * 17 + part("a", 1) + "</wsag:ExactlyOne>" * 17, "limit of 16"),
        (among("ExactlyOne", *[start(9)] * 1025), "limit of 1024"),
        (among("OneOrMore", part("a", 1), part("a", 2)), 'Two parts are named "a"'),
        (among("ExactlyOne", part("a", 1), start(9)), "has no qm:ReservationEndTimeTerm"),
    ],
    ids=["product", "depth", "options", "twins", "incomplete"],
)
def test_a_bad_tree_is_refused_with_its_cause(alice, terms, cause):
    reply = alice.send(create(terms))
    assert reply.code == "InvalidOffer"
    assert cause in reply.description


def test_an_optional_part_that_does_not_fit_comes_back_ignored(alice, shared):
    optional = part("extra", 9).replace(
        "<qm:ResourceDescriptionTerm>", '<qm:ResourceDescriptionTerm commitment="Optional">'
    )
    agreement = book(alice, shared, part("app", 6) + optional)
    assert booked(agreement) == {"app": 6}
    assert [part.name for part in agreement.ignored] == ["extra"]
