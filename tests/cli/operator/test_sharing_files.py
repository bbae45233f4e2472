import re
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quartermaster.cli.output import print_note
from quartermaster.formats.site_file.site import read_site
from quartermaster.formats.sla_files.providers import at_site
from quartermaster.formats.sla_files.reader import read_statements
from quartermaster.formats.sla_files.slas import sla_of
from quartermaster.model.errors import InvalidSite
from quartermaster.model.sharing import Limit
from tests.support.parts import DAY, HOUR, MINUTE

RULE = "[CPU, Site1, VO0, (1hour, 10%), (1minute, 40%)]"
VO0 = ("CPU", "VO0", "commitment", Limit(HOUR, 0.1), Limit(MINUTE, 0.4))
GRID = f"""{RULE}
[CPU, Site2, VO0, (1hour, 95%), (1minute, 95%)]
[CPU, VO0, higgs, (1day, 12.5%), (1hour, 100%)]
[CPU, higgs, students, (1day, 7%)]
"""
MAUI = """SERVERHOST head
FSPOLICY DEDICATEDPS
GROUPCFG[atlas] PRIORITY=10 FSTARGET=15.0 MAXJOB=5
ACCOUNTCFG[cms] FSTARGET=10.0+
USERCFG[alice] \\
    FSTARGET=5.0-
# GROUPCFG[old] FSTARGET=90
USERCFG[DEFAULT] FSTARGET=25.0
QOSCFG[high] FSTARGET=90
GROUPCFG[none] FSTARGET=0
GROUPCFG[staff] MAXPROC=128
FSINTERVAL 24:00:00
FSDEPTH 7
"""
AGREEMENT = """<Agreement xmlns="http://schemas.ggf.org/graap/2007/03/ws-agreement">
<Context><AgreementInitiator>VO0</AgreementInitiator><AgreementResponder>Site1</AgreementResponder>
<ServiceProvider>AgreementResponder</ServiceProvider></Context>
<Terms><All>
<GuaranteeTerm><ServiceLevelObjective><KPITarget><KPIName>CPU</KPIName>
<CustomServiceLevel>(1hour, 10%),
(1minute, 40%)</CustomServiceLevel></KPITarget></ServiceLevelObjective></GuaranteeTerm>
<GuaranteeTerm><ServiceLevelObjective><CustomServiceLevel>CPU load under 5</CustomServiceLevel>
</ServiceLevelObjective></GuaranteeTerm>
</All></Terms></Agreement>"""

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)


def read(text, site=None, encoding="utf-8"):
    Path("rules").write_bytes(text.encode(encoding))
    statements = at_site(read_statements(Path("rules"), print_note), site, (), lambda _: None)
    slas = [sla_of(each, each.subject, None) for each in statements]
    return [(sla.pool, sla.consumer, sla.policy, sla.epoch, sla.burst) for sla in slas]


@pytest.mark.parametrize(
    "text",
    [
        RULE,
        f"\ufeff# Shares\r\n\r\n  {RULE},  # ours\r\n,,,\r\n",
        f"# Shares\r{RULE}\r",
        "cpu\tSite1\tVO0\t(1 Hour; 10,0 %)\t(60\xa0seconds; 0,4)",
        '"CPU","Site1","VO0","(PT1H, 0.1)","(1m,40%)",,',
        "[ CPU , \u201cSite1\u201d , 'VO0' , ( 1h 10% ) ( 1min 40% ) ]",
    ],
)
def test_a_tuple_reads_the_same_however_it_is_typed(text):
    assert read(text) == [VO0]


def test_a_provider_is_our_site_or_an_organisation_at_any_depth():
    for text in (GRID, "\n".join(GRID.splitlines()[::-1])):
        found = {rule[1]: rule[3].share for rule in read(text, "site1")}
        assert found == {"VO0": 0.1, "VO0/higgs": 0.125, "VO0/higgs/students": 0.07}


@pytest.mark.parametrize("site", [None, "Site3"])
def test_one_of_several_sites_must_be_picked(site):
    with pytest.raises(InvalidSite, match=r"line \d: .*'Site1', 'Site2'"):
        read(GRID, site)


def test_a_group_name_that_two_organisations_use_must_be_written_in_full():
    pairs = ["S, a", "S, b", "a, prod", "b, prod"]
    text = "".join(f"[CPU, {pair}, (1h, 1%)]\n" for pair in pairs)
    assert read(text + "[CPU, b/prod, x, (1h, 1%)]")[-1][1] == "b/prod/x"
    with pytest.raises(InvalidSite, match=r"line 5: .*a/prod, b/prod"):
        read(text + "[CPU, prod, x, (1h, 1%)]")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_in_maui_plus_is_a_floor_and_minus_a_ceiling(encoding, capsys):
    assert [rule[1:4] for rule in read(f"# Caf\xe9\n{MAUI}", encoding=encoding)] == [
        ("atlas", "extensible", Limit(7 * DAY, 0.15)),
        ("cms", "extensible", Limit(7 * DAY, 0.1)),
        ("alice", "fixed", Limit(7 * DAY, 0.05)),
    ]
    assert re.findall(r"line (\d+) is passed over", capsys.readouterr().err) == ["9", "10"]


@pytest.mark.parametrize("target", ["=5-", " = 5,0 -", "=5.\u2013", "=5%", "=5 %", "=5%-", '="5-"'])
def test_a_ceiling_is_never_taken_for_a_target(target):
    (rule,) = read(f"  groupcfg[ a ]\tfstarget{target} MAXJOB=3")
    assert rule[1:4] == ("a", "fixed", Limit(4 * DAY, 0.05))


def test_a_guarantee_term_takes_its_parties_from_the_context_or_holds_a_tuple(capsys):
    assert read(AGREEMENT) == [VO0]
    assert "line 8 is passed over" in capsys.readouterr().err
    assert read(AGREEMENT.replace(">AgreementResponder<", ">AgreementInitiator<"))[0][1] == "Site1"
    both = read(AGREEMENT.replace("CPU load under 5", RULE.replace("CPU", "NET")))
    assert both == [VO0, ("NET", *VO0[1:])]


def test_a_file_in_utf_16_is_told_its_cure():
    with pytest.raises(InvalidSite, match="Save it as UTF-8"):
        read(RULE, encoding="utf-16")


def test_published_templates_without_shares_are_said_to_hold_none(shared):
    paths = list((shared / "documents").glob("*.xml"))
    assert paths
    for path in paths:
        with pytest.raises(InvalidSite, match="holds no usage SLA"):
            read_statements(path, print_note)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"\n{RULE} {RULE}", "line 2: .*not an epoch limit"),
        (f"Our shares\n{RULE}", "line 1: .*start any other line with #"),
        (RULE.replace("CPU", "GPU"), "line 1: .*not a resource"),
        (RULE.replace("1hour, 10%", "10%, 1hour"), "line 1: .*interval and then a share"),
        (RULE.replace("10%", "10"), "line 1: .*10% or 0.1"),
        (RULE.replace("1hour", "1month"), "line 1: .*not a length"),
        (RULE.replace("Site1", "VO0"), "line 1: .*circle"),
        (RULE + "x" * 2000, "line 1: .*at most 1000"),
        (MAUI.replace("5.0-", "500^"), "line 5: .*write a quota"),
        (MAUI.replace("15.0", "150"), "line 3: .*0% to 100%"),
        (MAUI.replace("ACCOUNTCFG", "ACOUNTCFG"), "line 4: .*no owner"),
        (MAUI.replace("24:00:00", "daily"), "line 12: FSINTERVAL"),
        (MAUI.replace("FSDEPTH 7", "FSDEPTH 0"), "line 13: FSDEPTH"),
        (AGREEMENT.replace("All>", "ExactlyOne>"), "line 5: .*choices"),
        (AGREEMENT.replace("VO0", ""), "line 5: .*no consumer"),
        (AGREEMENT.replace("</All>", ""), "not well-formed.*line 10"),
        (f"<!DOCTYPE a []>{AGREEMENT}", "DTD"),
        ("# Nothing", "holds no usage SLA"),
        pytest.param("#" * (2**22 + 1), "limit of 4 MiB", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_its_place_and_cause(text, cause):
    with pytest.raises(InvalidSite, match=f"^rules.*{cause}"):
        read(text)


@seeded
@given(
    name=st.text("az09._@-", max_size=9).map("v{}".format),
    minutes=st.integers(1, 10_000),
    hundredths=st.integers(1, 10_000),
    gap=st.sampled_from(["", " ", "\t ", "\xa0"]),
)
def test_every_format_gives_the_rule_that_was_written(name, minutes, hundredths, gap):
    percent = f"{hundredths // 100}.{hundredths % 100:02}"
    limit = f"({gap}{minutes}{gap}minutes{gap},{gap}{percent}{gap}%{gap})"
    for text in (
        f"[CPU{gap},{gap}THE-SITE-ITSELF,{name}{gap},{limit}]",
        f"FSDEPTH {minutes}\nFSINTERVAL {gap}1:00\nUSERCFG[{name}] FSTARGET{gap}={gap}{percent}-",
        AGREEMENT.replace("Site1", "THE-SITE-ITSELF")
        .replace("VO0", gap + name)
        .replace("(1hour, 10%),\n(1minute, 40%)", limit),
    ):
        expected = Limit(minutes * MINUTE, hundredths / 10_000)
        assert read(text) == [("CPU", name, "fixed", expected, expected)]


@settings(seeded, max_examples=200)
@given(
    st.sampled_from([GRID, MAUI, AGREEMENT]),
    st.floats(0, 1),
    st.integers(0, 5),
    st.text(st.sampled_from('[](),.%-+=/\\#:<"\n 09e\0\u0663'), max_size=3),
)
def test_a_damaged_file_is_read_or_refused_by_name(text, where, cut, added):
    at = int(where * len(text))
    try:
        outcome = read(text[:at] + added + text[at + cut :], "Site1")
    except InvalidSite as error:
        outcome = str(error)
    assert outcome.startswith("rules") if isinstance(outcome, str) else outcome


@pytest.mark.parametrize("text", [GRID, MAUI, AGREEMENT], ids=["tuples", "maui", "terms"])
def test_imported_toml_gives_the_same_rules_as_the_file(run, text):
    Path("rules").write_text(text)
    pool = '[pools.compute]\ncapacity = 10\nunits = "nodes"\n'
    Path("pasted.toml").write_text(pool + run("sharing import rules --site Site1"))
    Path("linked.toml").write_text(f'{pool}[sharing]\nfiles = "rules"\nsite = "Site1"')
    pasted, linked = (read_site(Path(f"{n}.toml"))[1].sharing.slas for n in ("pasted", "linked"))
    assert pasted == linked != ()


def test_import_can_be_told_of_an_organisation_and_refuses_overcommitment(run):
    Path("rules").write_text(RULE)
    (rule,) = tomllib.loads(run("sharing import rules --organisation Site1"))["slas"]
    assert rule["consumer"] == "Site1/VO0"
    Path("rules").write_text(f"{RULE}\n[CPU, Site1, VO1, (1h, 95%)]")
    assert "rules, line 2: With this rule" in run("sharing import rules", status=2)
    assert "cannot be read" in run("sharing import absent", status=2)
