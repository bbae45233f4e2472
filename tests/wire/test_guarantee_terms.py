from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from quartermaster.formats.site_file.site import read_site
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.choices import Choice, Option
from quartermaster.model.delivery.guarantees import (
    Availability,
    CreditRule,
    Guarantee,
    Months,
    Penalty,
    StartDelay,
    Verdict,
)
from quartermaster.model.errors import InvalidSite
from quartermaster.store.documents import TERMS, Terms, digest
from quartermaster.wire.agreement.creation import write_create
from quartermaster.wire.documents import parse
from quartermaster.wire.terms.foreign import keep, restore
from quartermaster.wire.terms.guarantees import read_guarantees, verdicts_for_terms, write_guarantee
from tests.support.official import check_officially
from tests.support.parts import DAY, MINUTE, once
from tests.support.soap import NS
from tests.wire.booking import book, part

TERM = f"""<wsag:GuaranteeTerm xmlns:wsag="{NS["wsag"]}" wsag:Name="up">
  <wsag:ServiceScope wsag:ServiceName="app"/>
  <wsag:ServiceLevelObjective><wsag:KPITarget>
    <wsag:KPIName> urn:quartermaster:kpi:availability </wsag:KPIName>
    <wsag:CustomServiceLevel> 0.999 </wsag:CustomServiceLevel>
  </wsag:KPITarget></wsag:ServiceLevelObjective>
  <wsag:BusinessValueList><wsag:Penalty>
    <wsag:AssessmentInterval><wsag:TimeInterval>P1M</wsag:TimeInterval></wsag:AssessmentInterval>
    <wsag:ValueUnit>EUR</wsag:ValueUnit><wsag:ValueExpression>12.10</wsag:ValueExpression>
  </wsag:Penalty></wsag:BusinessValueList></wsag:GuaranteeTerm>"""
UP = Guarantee("up", Availability(0.999), ("app",), Penalty(Decimal("12.1"), "EUR", Months(1)))


@pytest.mark.parametrize(
    ("old", "new"),
    [("", ""), ("0.999", "99.9 %"), ("P1M", "P0Y1M0DT0H0M0.000S"), ("12.10", "+12.1")],
)
def test_a_term_is_understood_however_it_is_spelt(old, new):
    assert read_guarantees([keep(parse(TERM.replace(old, new).encode()))]) == (UP,)


@pytest.mark.parametrize(
    "guarantee",
    [
        UP,
        Guarantee("<é>", Availability(1e-7)),
        Guarantee("soon", StartDelay(timedelta(0)), ("a", "b"), Penalty(Decimal("1E+3"), None, 3)),
        Guarantee("soon", StartDelay(MINUTE), penalty=Penalty(Decimal("0.000001"), "h", 30 * DAY)),
    ],
)
def test_a_guarantee_is_a_standard_term_that_survives_the_wire_and_the_store(guarantee, shared):
    foreign = write_guarantee(guarantee)
    check_officially(shared, write_create(Offer((once(1),), foreign=(foreign,))))
    stored = TERMS.read(TERMS.write(Terms((), (), (), (keep(restore(foreign)),))))
    assert read_guarantees(stored.foreign) == (guarantee,)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("kpi:availability", "kpi:uptime", "KPIName"),
        ("0.999", "99.9", "99.9%"),
        ("0.999", "NaN", "plain number"),
        ("0.999", "<other:Level/>", "plain number"),
        ("12.10", "12,10", "plain number"),
        ("12.10", "-1", "plain number"),
        ("12.10", "9" * 30, "from 0 to"),
        ("12.10", "0.1234567", "6 decimals"),
        ("P1M", "PT1S", "from a minute"),
        ("P1M", "P1M1D", "months or years"),
        ("P1M", "P9999Y", "to a year"),
        ('wsag:Name="up"', 'wsag:Name=""', "name must have"),
        ('wsag:Name="up"', 'wsag:Name="up" wsag:Obligated="ServiceConsumer"', "consumer"),
        ('"app"/>', '"app"/><wsag:QualifyingCondition>x</wsag:QualifyingCondition>', "Qualifying"),
    ],
)
def test_a_term_that_we_cannot_judge_is_admitted_and_says_why(alice, shared, old, new, reason):
    (foreign,) = book(alice, shared, part("app", 1) + TERM.replace(old, new)).foreign
    (verdict,) = verdicts_for_terms([foreign], [])
    assert (foreign.guarantee, verdict.state) == (None, "NotDetermined")
    assert reason in verdict.problem


def test_of_two_terms_with_one_name_only_the_first_is_judged():
    twins = [write_guarantee(UP), write_guarantee(replace(UP, penalty=None))]
    first, second = verdicts_for_terms(twins, [Verdict(term="up", state="Violated")])
    assert read_guarantees(twins) == (UP,)
    assert (first.state, second.state) == ("Violated", "NotDetermined")
    assert "Rename" in second.problem


def test_understanding_a_term_changes_no_digest_at_any_depth():
    def offer(foreign):
        inner = Choice("ExactlyOne", (Option((once(1, name="b"),), foreign=(foreign,)),))
        outer = Choice("OneOrMore", (Option(choices=(inner,), foreign=(foreign,)),))
        return Offer((once(1),), choices=(outer,), foreign=(foreign,))

    understood = write_guarantee(UP)
    assert digest(offer(understood)) == digest(offer(replace(understood, guarantee=None)))


def rule_in(tmp_path, table):
    (path := tmp_path / "site.toml").write_text(f"[pools]\n[guarantees]\n{table}")
    return read_site(path)[1].credits


@pytest.mark.parametrize("amount", ["0.1", '"0.10"'])
def test_the_operators_cap_is_exact(tmp_path, amount):
    rule = rule_in(tmp_path, f'currency = "EUR"\nmax_credit = {amount}')
    assert rule == CreditRule(currency="EUR", max_credit=Decimal("0.1"))


@pytest.mark.parametrize("amount", ["-1", "nan", "inf", "1e99", '"5 EUR"', "true", "5"])
def test_a_bad_cap_or_one_without_a_currency_is_refused_by_name(tmp_path, amount):
    with pytest.raises(InvalidSite, match="max_credit"):
        rule_in(tmp_path, f"max_credit = {amount}")
