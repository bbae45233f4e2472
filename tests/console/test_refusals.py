from quartermaster.console.words import refusal_of
from tests.support.soap import constant, interval, offer, pmf


def test_a_page_gives_a_refusals_probabilities_as_percentages(alice):
    uncertain = interval(pmf((2, 0.95), (8, 0.05)))
    assert alice.send(offer(interval(constant(3)))).status == 200
    refusal = alice.send(offer(uncertain)).description
    assert "with probability 0.95, and the pool promises 0.99." in refusal
    assert "met 95% of the time, and the pool promises 99%." in refusal_of(refusal, ["main"])
