import shlex
from datetime import UTC, datetime
from pathlib import Path

import pytest
from lxml import etree

from quartermaster.services.accounts.management import set_password
from quartermaster.wire.agreement.templates import write_template
from tests.support import POOLS

pytestmark = pytest.mark.usefixtures("alice")

EXAMPLES = Path(__file__).parents[3] / "examples"
TERMS = "--pool compute --quantity 5 --start 2040-01-02T16:00Z --duration 2h"
GPU = "reserve --pool west-gpus --quantity 4 --start 2040-01-02T16:00Z --duration 2h"


@pytest.fixture
def busy(run, alice):
    run("reserve --pool compute --quantity 6 --start 2040-01-02T09:00Z --duration 8h --id day")


@pytest.fixture
def topology(run, site):
    run(f"apply {shlex.quote(str(EXAMPLES / 'topology-site.toml'))} --data site")


def shape(terms):
    [part] = terms["parts"]
    return part["intervals"][0]["quantity"]["value"], part["start"][11:16]


def free(run):
    return [v["free"] for v in run("availability compute --start 2040-01-02T09:00Z --json")]


def test_a_quote_lists_offers_and_holds_nothing(run, busy):
    assert [shape(a) for a in run(f"quote {TERMS} --json")[:2]] == [(5, "17:00"), (4, "16:00")]
    assert "at most 4 fit" in run(f"quote {TERMS}")
    assert "As asked." in run(f"quote {TERMS} --quantity 4")
    assert free(run) == [4, 10]
    assert "4 nodes" in run("availability compute --start 2040-01-02 --time-zone Europe/Berlin")


def test_a_refusal_points_the_way(run, busy):
    assert "--negotiate" in run(f"reserve {TERMS}", status=1)
    rigid = "--fixed start --fixed end --fixed intervals"
    for command in ("quote", "reserve --negotiate"):
        assert "compute (10 nodes)" in run(f"{command} {TERMS} {rigid}", status=1)


@pytest.mark.parametrize(
    ("flags", "typed", "booked"),
    [
        ("--negotiate --pick best", None, (5, "17:00")),
        ("--pick earliest", None, (5, "07:00")),
        ("--pick Largest", None, (5, "17:00")),
        ("--pick 2", None, (4, "16:00")),
        ("--negotiate", "9\nwhat\n2\n", (4, "16:00")),
        ("--negotiate --quantity 3", None, (3, "16:00")),
    ],
)
def test_the_offer_that_is_picked_is_booked(run, busy, flags, typed, booked):
    assert shape(run(f"reserve {TERMS} {flags} --json", stdin=typed)) == booked


def test_the_table_says_when_offers_expire_and_a_negotiated_hold_stays_short(run, busy):
    shown = run(f"reserve {TERMS} --pick 1 --hold 1m")
    assert "2027-01-01 00:05 UTC" in shown
    assert "Terminates   2027-01-01 00:01 UTC" in shown


@pytest.mark.parametrize(
    ("flags", "typed", "status", "cause"),
    [
        ("--negotiate", "\n", 1, "at most 4 fit"),
        ("--negotiate", "", 2, "Use --pick"),
        ("--pick 9", None, 2, "no offer 9"),
        ("--pick 0", None, 2, "a row from 1"),
        ("--pick erliest", None, 2, 'Did you mean "earliest"'),
        ("--requires 'memory > 4'", None, 2, "memory >= 256 GiB"),
        ("--each memory", None, 2, "memory=4GiB"),
        ("--each memory=2..4", None, 2, "one amount"),
        ("--trend 5", None, 2, "like 5%"),
        ("--spike 4", None, 2, "4 from"),
        ("--fixed quantity", None, 2, "quantity in intervals"),
        ("--between 2040-01-02T09:00Z 2040-01-03T09:00Z", None, 2, "no start or end"),
    ],
)
def test_without_a_deal_nothing_stays_held(run, busy, flags, typed, status, cause):
    assert cause in run(f"reserve {TERMS} {flags}", stdin=typed, status=status)
    assert free(run) == [4, 10]


def test_flags_give_a_window(run, busy):
    window = "--between 2040-01-02T10:00 2040-01-06 --time-zone Europe/Berlin --duration '4 hours'"
    assert shape(run(f"reserve --pool compute --quantity 5 {window} --json")) == (5, "17:00")


def test_one_day_of_a_series_is_skipped_and_another_moved(run):
    zone = "--time-zone Europe/Berlin"
    run(
        f"reserve --id office --pool compute --quantity 4 --during 'weekdays 9-17' {zone} "
        "--start 2040-01-02 --end 2040-01-06"
    )
    run(f"change office {zone} --skip 2040-01-03T09:00 --move 2040-01-04T09:00 2040-01-04T13:00")
    [part] = run("show office --after 2040-01-01T00:00Z --json")["parts"]
    assert [o["start"][8:16] for o in part["occurrences"]] == ["02T08:00", "04T12:00", "05T08:00"]
    assert "skips from 2040-01-03 08:00 UTC" in run("show office")


def starts_of(run, agreement):
    [part] = run(f"show {agreement} --after 2040-01-01T00:00Z --json")["parts"]
    return [occurrence["start"][5:16] for occurrence in part["occurrences"]]


def test_a_day_names_its_occurrence_on_the_clock_of_the_series(run):
    # Summer time starts there on the 25th, and each night's hours start the day before in UTC.
    run(
        "reserve --id night --pool compute --quantity 4 --during 'weekdays 0:30-5' "
        "--time-zone Europe/Berlin --start 2040-03-21 --end 2040-03-27"
    )
    run("change night --skip 2040-03-22 --move 2040-03-23 2040-03-25T12:00Z")
    run("change night --move 2040-03-26 2040-03-24")
    assert starts_of(run, "night") == ["03-20T23:30", "03-23T23:30", "03-25T12:00"]
    assert "no occurrence that starts on 2040-03-22" in run(
        "change night --skip 2040-03-22", status=2
    )


def test_a_day_with_several_occurrences_names_none_unless_it_spells_a_start(run):
    run(
        "reserve --id twice --pool compute --quantity 4 --during 'weekdays 0-5' "
        "--start 2040-01-02T00:00Z --end 2040-01-04T00:00Z "
        "--spike '1 from 2040-01-02T12:00Z to 2040-01-02T13:00Z'"
    )
    assert "like 2040-01-02T00:00:00+00:00" in run("change twice --skip 2040-01-02", status=2)
    run("change twice --skip 2040-01-02 --time-zone UTC")
    assert starts_of(run, "twice") == ["01-02T12:00", "01-03T00:00"]


def test_show_gives_the_past_by_the_version_that_held_then(run, busy, clock):
    clock.now = datetime(2040, 1, 2, 12, tzinfo=UTC)
    assert "at most" in run("change day --quantity 11", status=1)
    run("change day --quantity 2 --extend 1h")
    for place in ("", "--data site"):
        shown = run(f"show day --after 2040-01-01T00:00Z --json {place}")
        assert [shape(version)[0] for version in shown["versions"]] == [6, 2]
        spans = shown["parts"][0]["occurrences"]
        assert [(o["end"][11:16], o["quantity"]["value"]) for o in spans] == [
            ("12:00", 6),
            ("18:00", 2),
        ]


def test_a_change_adds_a_trend_and_a_spike(run, busy):
    spike = "--spike '2 from 2040-01-02T10:00Z to 2040-01-02T11:00Z'"
    assert "5% a month" in run(f"change day --trend '5 % a month' {spike}")
    assert free(run) == [4, 2, 4, 10]


def test_the_topology_example_is_placed_by_its_rules(run, topology):
    booked = run(f"reserve {shlex.quote(str(EXAMPLES / 'topology.toml'))} --json")
    assert {part["name"]: part["pool"] for part in booked["parts"]} == {
        "primary": "west-servers",
        "standby": "east-servers",
        "database": "west-flash",
        "archive": "east-disks",
        "network": "vlans",
        "firewall": "firewalls",
        "balancer": "balancers",
    }
    assert run("change portal --extend 1w --json")["version"] == 2


def test_an_alternative_steps_in_and_an_optional_part_is_shown_as_ignored(run, topology):
    plan = (EXAMPLES / "topology.toml").read_text()
    Path("plan.toml").write_text(
        plan.replace('"10 TiB"', '"99 TiB"').replace('"2 Gbit', '"99 Gbit')
    )
    assert "Left out." in run("quote plan.toml")
    run("reserve plan.toml")
    shown = run("show portal")
    assert "Ignored      archive" in shown
    assert "Part         proxy" in shown
    assert "balancer" not in shown


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"standby"]', '"stanby"]', 'Did you mean "standby"'),
        ('"proxy"]', '["prox"]]', 'Did you mean "proxy"'),
        ("exactly_one", "exactlyone", 'Did you mean "exactly_one"'),
        ("same =", "different = []\nsame =", 'either "same" or "different"'),
        ("end = 2040-03", "ends = 2040-03", "parts.balancer.spikes[1]: Unknown key 'ends'"),
        ("optional = true", 'optional = "yes"', "must be true or false"),
    ],
)
def test_a_fault_in_a_topology_is_named(run, old, new, cause):
    Path("plan.toml").write_text((EXAMPLES / "topology.toml").read_text().replace(old, new))
    assert cause in run("reserve plan.toml", status=2)


def test_the_operator_lists_rejects_and_approves_what_is_pending(run, topology):
    run("reserve --pool vlans --quantity 1 --end never --pending")
    assert "--pending" in run(GPU, status=2)
    for name in ("one", "two"):
        assert "awaits approval" in run(f"{GPU} --pending --id {name}")
    listed = run("list --pending --data site --json")
    assert {row["agreement_id"] for row in listed} == {"one", "two"}
    run("reject one --reason 'Not [this] week' --data site")
    assert run("approve two --data site --json")["state"] == "Observed"
    assert "Not [this] week" in run("show one")
    assert "is rejected" in run("approve one --data site", status=2)
    assert run("list --pending --json") == []


def test_a_callback_needs_the_site_files_leave(run, site, server):
    pool = '[pools.west-gpus]\ncapacity = 4\nunits = "cards"\napproval = true\n'
    Path("site.toml").write_text(f'{pool}[callbacks]\nallow = ["{server}/hooks"]')
    run("apply site.toml --data site")
    assert "does not call" in run(f"{GPU} --callback {server}/other", status=2)
    assert run(f"{GPU} --callback {server}/hooks/1 --json")["state"] == "Pending"


def test_a_template_is_outlined_or_its_fault_named(run, clock):
    Path("t.xml").write_bytes(etree.tostring(write_template(POOLS[0], clock.now)))
    assert run("template t.xml --json")["id"] == "compute"
    assert "enumeration urn:quartermaster:pool:compute" in run("template t.xml")
    Path("t.xml").write_text("<Template/>")
    assert "t.xml: The document's root" in run("template t.xml", status=2)
    assert "cannot be read" in run("template none.xml", status=2)


def test_a_password_need_not_be_ascii(run, site, monkeypatch):
    password = "größer 密码: €"
    set_password(site, "alice", password)
    assert run("list --password-stdin --json", stdin=f"{password}\n") == []
    monkeypatch.setenv("QUARTERMASTER_PASSWORD", password)
    assert run("list --json") == []


def test_a_repeated_negotiation_gets_the_first_agreement(run, alice):
    line = "reserve --id job --pool compute --quantity 2 --start 2040-01-02T09:00Z --duration 1h"
    assert run(f"{line} --pick 1") == run(f"{line} --pick 1")
    assert len(run("list --json")) == 1
