from pathlib import Path

import pytest

from quartermaster.formats.site_file.site import read_site
from quartermaster.model.errors import InvalidSite
from quartermaster.model.sharing import Limit, Policy, Quota, Sla
from tests.support.parts import DAY, HOUR, MINUTE

POOLS = """
[pools]
compute = { capacity = 10, units = "nodes" }
small = { capacity = 64, units = "vCPUs" }
disk = { capacity = 9, units = "TiB" }
ram = { capacity = 9, units = "TiB", kind = "memory" }
link = { capacity = 10, units = "Gbit/s" }
"""
QUOTA = '[[quotas]]\ntenant = "research"\npool = "compute"\nunit_hours = 100\nwindow = "P7D"\n'
PEER = '[peers.north]\nurl = "http://127.0.0.1:1/"\nuser = "b"\npassword_file = "secret"\n'


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def sla(consumer="vo0", share='"10%"', more="", subject='pool = "compute"'):
    epoch = f'epoch = {{ interval = "1h", share = {share} }}'
    return f'[[slas]]\n{subject}\nconsumer = "{consumer}"\n{epoch}\n{more}\n'


def read(text, pools=POOLS, **options):
    Path("site.toml").write_text(text + pools)
    return read_site(Path("site.toml"), **options)[1].sharing


def test_a_quota_has_unit_hours_in_a_window_or_a_peak():
    assert read(QUOTA + QUOTA.replace("P7D", "1 day") + "peak = 4").quotas == (
        Quota(tenant="research", pool="compute", unit_hours=100, window=7 * DAY),
        Quota(tenant="research", pool="compute", unit_hours=100, window=DAY, peak=4),
    )


@pytest.mark.parametrize("share", ['"10%"', '" 10.0 %"', '"10,0%"', "0.1", '".1"'])
def test_a_share_is_a_percentage_or_a_fraction(share):
    assert read(sla(share=share, more='burst = { interval = "1 minute", share = 0.4 }')).slas == (
        Sla(
            pool="compute",
            consumer="vo0",
            policy=Policy.COMMITMENT,
            epoch=Limit(HOUR, 0.1),
            burst=Limit(MINUTE, 0.4),
        ),
    )


def test_a_policy_is_the_rules_own_or_the_default_or_else_fixed():
    rules = sla() + sla("vo1", more='policy = "No limit"')
    assert [rule.policy for rule in read(rules).slas] == ["fixed", "no-limit"]
    ruled = read(f'{rules}[sharing]\npolicy = "extensible"')
    assert [rule.policy for rule in ruled.slas] == ["extensible", "no-limit"]


def test_a_resource_means_the_pools_with_its_units_unless_they_are_listed():
    rules = "".join(sla(subject=f'resource = "{each}"') for each in ("cpu", "NET", "STORAGE"))
    assert [rule.pool for rule in read(rules).slas] == ["compute", "small", "link", "disk"]
    listed = read(f'{rules}[sharing.resources]\nCPU = "small"\nNET = []')
    assert [rule.pool for rule in listed.slas] == ["small", "disk"]


def test_each_provider_has_a_whole_to_give():
    rules = sla("a", 0.7) + sla("b", 0.2) + sla("c", 0.1) + sla("a/x", 0.5) + sla("a/y", 0.5)
    free = '[[slas]]\npool = "compute"\nconsumer = "d"\npolicy = "no-limit"'
    assert len(read(rules + free).slas) == 6


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (sla("b", 10), "like 10% or 0.1"),
        (sla("b", '"-5%"'), "like 10% or 0.1"),
        (sla("b", "nan"), "like 10% or 0.1"),
        (sla("b", '"91%"'), 'the site gives out 101% of "compute"'),
        (sla(), r"already has a share.*slas\[1\]\."),
        (sla(subject='resource = "CPU"'), "already has a share"),
        (sla("b c"), "not allowed"),
        (sla("b/"), "not allowed"),
        (sla("b", subject='pool = "comptue"'), 'Did you mean "compute"'),
        (sla("b", subject='resource = "GPU"'), "CPU, NET or STORAGE"),
        (sla("b", subject=""), "either a pool"),
        (sla("b", more='policy = "soft"'), "none of no-limit, fixed"),
        (sla("b", more='polcy = "fixed"'), 'Did you mean "policy"'),
        (sla("b", more='burst = "40%"'), "burst must be a table"),
        (sla("b", more='burst = { interval = "1m", share = "5%" }'), "below the epoch"),
        (sla("b", more='burst = { interval = "2h", share = "50%" }'), "longer than the epoch"),
        (sla("b").replace("1h", "soon"), "not a length of time"),
        ('[[slas]]\npool = "compute"\nconsumer = "b"', "Add an epoch"),
        (QUOTA.replace("compute", "gpu"), "unknown"),
        (QUOTA.replace("100", '"100"'), "unit_hours must be a number"),
        (QUOTA.replace('window = "P7D"', ""), "with a window"),
        (QUOTA.replace('tenant = "research"', ""), "tenant is missing"),
    ],
)
def test_a_bad_rule_names_its_table_and_number(rule, cause):
    table = "quotas" if rule.startswith("[[quotas]]") else "slas"
    with pytest.raises(InvalidSite, match=rf"^site.toml: {table}\[2\].*{cause}"):
        read(sla() + QUOTA.replace("research", "first") + rule)


def test_a_quota_given_twice_names_both_tables():
    with pytest.raises(InvalidSite, match=r"quotas\[2\]: .* quotas\[1\]\."):
        read(QUOTA * 2)


def test_a_group_cannot_overcommit_its_organisation():
    with pytest.raises(InvalidSite, match=r'slas\[2\]: .*"a" gives out 120%'):
        read(sla("a/x", 0.6) + sla("a/y", 0.6))


def test_tables_of_an_inline_array_are_numbered_too():
    inline = 'quotas = [{tenant="a", pool="compute", peak=1}, {tenant="b", pool="x", peak=1}]'
    with pytest.raises(InvalidSite, match=r"^site.toml: quotas\[2\]: .*unknown"):
        read(inline)


def test_a_broker_may_name_any_pool_but_must_list_those_of_a_resource():
    assert read(sla(subject='pool = "far"'), pools=PEER).slas[0].pool == "far"
    with pytest.raises(InvalidSite, match=r"slas\[1\]: .*\[sharing.resources\]"):
        read(sla(subject='resource = "CPU"'), pools=PEER)


def test_files_lie_beside_the_site_file_and_are_checked_with_its_rules():
    Path("etc").mkdir()
    rules = "[NET, S1, a, (1h, 60%)]\n[NET, S2, a, (1h, 5%)]\n[NET, org, x, (1h, 50%)]"
    Path("etc/grid.txt").write_text(rules)
    text = (
        f'{POOLS}[sharing]\nfiles = ["grid.txt"]\nsite = "S1"\n[tenants.t]\nmember_of = "org/x"\n'
    )
    (path := Path("etc/site.toml")).write_text(text)
    found = [(rule.consumer, rule.epoch.share) for rule in read_site(path)[1].sharing.slas]
    assert found == [("a", 0.6), ("org/x", 0.5)]
    path.write_text(text + sla(share=0.5, subject='pool = "link"'))
    with pytest.raises(InvalidSite, match=r"grid.txt, line 1: .*110%"):
        read_site(path)


@pytest.mark.parametrize("name", ["lab/", "/lab", "lab//web", "lab / web", "lab\\web"])
def test_a_member_of_that_no_rule_could_name_is_refused(name):
    with pytest.raises(InvalidSite, match=r"^site.toml: tenants.t.member_of: The name .* Use up"):
        read(f"[tenants.t]\nmember_of = '{name}'\n")


@pytest.mark.parametrize(
    ("name", "is_noted"),
    [("Physics", True), ("phisics/web", True), ("physics/web", False), ("art", False)],
)
def test_a_member_of_that_narrowly_misses_a_rule_is_pointed_out(name, is_noted):
    notes, text = [], sla("physics") + f'[tenants.t]\nmember_of = "{name}"\n'
    assert read(text, notify=notes.append).members == {"t": name}
    assert ('Did you mean "physics"?' in "".join(notes)) is is_noted
