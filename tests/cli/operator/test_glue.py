import io
import tomllib
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from ldif import LDIFParser
from lxml import etree
from typer.testing import CliRunner

from quartermaster.cli import application
from quartermaster.cli.operator import glue_files
from quartermaster.formats.glue import entities as glue_entities
from quartermaster.formats.glue import listings
from quartermaster.formats.glue.ldif import write_ldif
from quartermaster.formats.glue.publishing import publish
from quartermaster.formats.glue.xml import write_xml
from quartermaster.formats.site_file.site import read_site
from quartermaster.model.agreements.constraints import Constraints
from quartermaster.model.pools import Dimension, Pool
from quartermaster.wire.namespaces import GLUE
from tests.support import PASSWORD, POOLS
from tests.support.soap import Tenant, get
from tests.support.threads import serving
from tests.wire.glue_samples import LEGACY_BDII, NESTED_XML, SITE_BDII

TEXT = " <a>&'\", o=x+\\ (*) é "
TOPOLOGY, _ = read_site(Path(__file__).parents[3] / "examples" / "topology-site.toml")
ODD = Pool(
    "odd@1",
    10.5,
    "nodes",
    assurance=1,
    correlation=0,
    description=f"{TEXT}\ndn: o=glue\n{' ' * 200}\x1c",
    kind=TEXT,
    attributes={TEXT: TEXT, f"software-{TEXT}@1": "true", "cpu_model": TEXT, "cores": "8"},
    dimensions={TEXT: Dimension(0, "GiB")},
    constraints=Constraints(min_length=timedelta(0), max_length=timedelta(days=400, seconds=0.5)),
)
EVERY_POOL = sorted([*TOPOLOGY, ODD, Pool("none", 0, "B")], key=lambda pool: pool.name)
WHEN = "--start 2040-01-02T09:00Z --duration 2h"


def written(form, pools, address="https://example.org/services/AgreementFactory", domain=None):
    entities = publish(pools, address, domain)
    if form == "ldif":
        return write_ldif(entities)
    return etree.tostring(write_xml(entities), encoding=str)


def saved(text):
    Path("directory").write_bytes(text if isinstance(text, bytes) else text.encode())
    return "directory"


@pytest.fixture
def imported(run):
    """The pools that `apply` would read from the import."""

    def imported(text):
        Path("site.toml").write_text(run(f"glue import {saved(text)}"), encoding="utf-8")
        return read_site(Path("site.toml"))[0]

    return imported


def notes_on(text):
    result = CliRunner().invoke(application(), ["glue", "import", saved(text)])
    return tomllib.loads(result.stdout)["pools"], result.stderr


@pytest.mark.parametrize("form", ["ldif", "xml"])
def test_export_then_import_gives_the_same_pools(imported, form):
    assert imported(written(form, EVERY_POOL, domain=TEXT)) == EVERY_POOL


@pytest.mark.parametrize("form", ["ldif", "xml"])
def test_a_reader_that_knows_only_glue_sees_sizes_and_software(imported, form):
    attributes = {"cores": "16", "memory": "64 GiB", "architecture": "x86_64"}
    limit = Constraints(max_length=timedelta(days=1), max_quantity=2)
    nodes = Pool("a", 5, "nodes", attributes=attributes | {"software-R@4": "true"})
    pools = [replace(nodes, constraints=limit), Pool("b", 2, "TiB"), Pool("c", 7, "cores")]
    # Unfolded, so that no mark is cut in two.
    text = written(form, pools).replace("\n ", "").replace("quartermaster.", "other.")
    machines, disks, cores = imported(text)
    assert [(p.capacity, p.units) for p in (machines, disks, cores)] == [
        (80, "cores"),
        (2199, "GB"),
        (7, "cores"),
    ]
    assert machines.constraints == replace(limit, max_quantity=32)
    assert machines.attributes == {
        "architecture": "x86_64",
        "cores": "16 cores",
        "memory": "68719 MB",
        "software-R": "true",
        "software-R@4": "true",
    }


def test_users_text_adds_nothing_to_a_dn():
    entries = dict(LDIFParser(io.BytesIO(written("ldif", [ODD], domain=TEXT).encode())).parse())
    assert [dn.count(",") for dn in entries] == [1, 2, 3, 4, 4, 4, 4, 4]
    assert all(dn.count("=") == dn.count(",") + 1 and not {*dn} & {*'+\\"<>;'} for dn in entries)


def test_operator_tenant_and_property_publish_the_same(run, imported, server, site_url, alice):
    as_tenant = run("glue export --format xml")
    assert run(f"glue export --format XML --database {site_url} --address {server}/") == as_tenant
    request = get("glue:GLUE2").replace(">", f' xmlns:glue="{GLUE.uri}">', 1)
    (published,) = Tenant(server).send(request).body
    exported = etree.fromstring(as_tenant.encode())
    assert [(e.tag, (e.text or "").strip()) for e in exported.iter()] == [
        (e.tag, e.text or "") for e in published.iter()
    ]
    assert exported.findtext(f".//{GLUE('URL')}") == f"{server}/services/AgreementFactory"
    assert tuple(imported(run(f"glue export --database {site_url}"))) == POOLS


def test_a_password_in_an_address_is_not_published(run, site_url):
    message = run(f"glue export --database {site_url} --address https://a:secret@host", status=2)
    assert "--address" in message
    assert "secret" not in message


def test_a_bdii_dump_gives_pools_that_apply_takes(run, imported):
    fat, disk, thin = imported(SITE_BDII)
    assert fat == Pool(
        "ce.example.org-fat",
        640,
        "cores",
        description="Große Knoten",
        kind="server",
        attributes={
            "architecture": "x86_64",
            "cores": "64 cores",
            "memory": "512000 MB",
            "os": "linux",
            "software-ENV/PROXY": "true",
        },
        constraints=Constraints(max_length=timedelta(days=2)),
    )
    assert disk == Pool("se-disk", 9000, "GB", kind="storage", attributes={"access": "online"})
    assert (thin.capacity, thin.units) == (20, "nodes")
    assert [*thin.attributes] == [
        "software-ENV/PROXY",
        "software-gromacs",
        "software-gromacs@2024.1",
    ]
    assert "Dry run" in run("apply site.toml --data new --dry-run")


def test_glue_1_3_counts_cpus_in_all_and_time_in_minutes(imported):
    disk, nodes = imported(LEGACY_BDII)
    assert (disk.name, disk.capacity) == ("se.example.org-online", 8000)
    assert (nodes.capacity, nodes.constraints.max_length) == (480, timedelta(days=3))
    assert nodes.attributes["software-OPENMPI"] == "true"
    assert nodes.attributes["os_version"] == "7.9"


def test_nested_xml_is_read_and_a_pool_of_unknown_size_is_reported():
    pools, notes = notes_on(NESTED_XML)
    assert [*pools] == ["big"]
    assert (pools["big"]["capacity"], pools["big"]["constraints"]) == (128, {"max_length": "PT2H"})
    assert "Left out 'vague'" in notes


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n\n", "\n  \n\n").rstrip(),
        lambda text: text.replace("\n\n", "\n \n").replace("dn:", "DN:"),
        lambda text: text + "\n" + text,
    ],
)
def test_how_a_dump_was_saved_changes_nothing(imported, resave):
    assert imported(resave(SITE_BDII)) == imported(SITE_BDII)


def test_a_bad_entry_is_named_and_costs_only_itself():
    pools, notes = notes_on(SITE_BDII.replace("512000", "512,000"))
    assert [*pools] == ["se-disk", "thin"]
    assert "ce.example.org:fat': MainMemorySize is '512,000'" in notes


def test_no_pool_has_more_cores_than_its_manager():
    pools, notes = notes_on(SITE_BDII.replace("LogicalCPUs: 64", "LogicalCPUs: 640"))
    assert pools["ce.example.org-fat"]["capacity"] == 1000
    assert "10 machines of 640 cores" in notes


def test_pools_of_one_name_at_two_sites_stay_two(imported):
    both = imported("".join(written("ldif", POOLS[:1], domain=name) for name in "ab"))
    assert len({pool.name for pool in both}) == 2
    assert {replace(pool, name="compute") for pool in both} == {POOLS[0]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "describes no pool"),
        ("<html><body/></html>", "describes no pool"),
        (NESTED_XML[:-20], "The file is not well-formed"),
        ('<!DOCTYPE a [<!ENTITY e "e">]><a>&e;</a>', "The file has a DTD."),
        (SITE_BDII.encode("utf-16"), "not UTF-8"),
        (SITE_BDII.replace("0 Success", "4 Size limit exceeded"), "Size limit exceeded"),
        (SITE_BDII.replace("\n at\n", "\nat\n"), "line 13 is not LDIF"),
        (LEGACY_BDII.replace("\n\ndn: GlueSE", "\ndn: GlueSE"), "line 16 is not LDIF"),
        (SITE_BDII.replace("\n", " \n"), "line 13 has spaces at the ends"),
        ("dn: o=glue\nchangetype: delete\n", "changes to a directory"),
        (f"dn: {'a=b+' * 200},,\nobjectClass: top\n", "describes no pool"),
        (written("xml", POOLS[:1]).replace("capacity=10", "capacity=x"), "capacity is not JSON"),
        (written("xml", POOLS[:1]).replace(".units=", ".u="), "units is missing or wrong"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_file_that_cannot_be_used_is_refused_with_its_cause(run, text, cause):
    assert cause in run(f"glue import {saved(text)}", status=2)


@pytest.mark.parametrize("text", [SITE_BDII, NESTED_XML], ids=["ldif", "xml"])
@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (glue_files, "FILE_BYTES"),
        (glue_entities, "ENTRIES"),
        (listings, "POOLS"),
        (listings, "LINKS"),
    ],
)
def test_a_file_past_a_limit_is_refused(run, monkeypatch, text, module, limit):
    monkeypatch.setattr(module, limit, 1)
    assert "which is the limit" in run(f"glue import {saved(text)}", status=2)


def found(run, text, terms):
    (part,) = run(f"glue find {saved(text)} {terms} {WHEN} --json")["parts"]
    return part, [each["pool"]["name"] for each in part["matches"]]


@pytest.mark.parametrize(
    ("terms", "matches", "selected"),
    [
        ("--kind Server --requires 'memory >= 300 GiB' --quantity 1", ["west-servers"], 1),
        ("--kind server --requires 'memory <= 256 GiB' --quantity 1", ["east-servers"], 1),
        ("--kind server --requires 'memory = 512 GiB' --quantity 1", ["west-servers"], 1),
        ("--kind server --requires architecture=X86_64 --quantity 65", ["west-servers"], 2),
        ("--kind server --requires architecture=arm64 --quantity 1", [], 0),
        ("--kind server --requires zone=east --quantity 2:0.999,900:0.001", ["east-servers"], 2),
        ("--kind storage --quantity '5 TiB'", ["east-disks"], 1),
        ("--kind storage --quantity '4 TiB'", ["east-disks", "west-flash"], 2),
        ("--kind gpu --quantity 5..8", [], 1),
        ("--pool vlans --quantity 200", ["vlans"], 1),
        (r"""--requires "cpu_model=a'b\"] or [1" --kind server --quantity 1""", [], 2),
    ],
)
def test_the_query_keeps_every_pool_that_may_match(run, terms, matches, selected):
    text = written("xml", EVERY_POOL)
    part, names = found(run, text, terms)
    assert names == matches
    elements = etree.fromstring(text).xpath(part["query"]["xpath"], namespaces={"glue": GLUE.uri})
    assert len(elements) == selected
    assert {each.findtext(GLUE("Name")) for each in elements} >= {*matches}


@pytest.mark.parametrize(
    ("terms", "matches"),
    [
        ("--requires 'memory >= 1 TB' --quantity 1", ["thin"]),
        ("--requires architecture=amd64 --quantity '21 nodes'", ["ce.example.org-fat"]),
        ("--requires software-gromacs@2024.1=true --quantity 1", ["thin"]),
        ("--requires software-ENV/PROXY=true --quantity 21", ["ce.example.org-fat"]),
        ("--requires zone=east --quantity '9 TB'", ["se-disk"]),
        ("--kind storage --quantity '9 TiB'", []),
    ],
)
def test_what_a_directory_does_not_say_counts_in_a_pools_favour(run, terms, matches):
    assert found(run, SITE_BDII, terms)[1] == matches


def test_a_request_longer_than_every_queue_takes_does_not_match(run):
    shown = run(f"glue find {saved(LEGACY_BDII)} --kind server --quantity 1 --duration 4d")
    assert "No pool can match." in shown


def test_xpath_joins_software_to_its_machines(run):
    pools = [Pool(name, 1, "nodes", attributes={f"software-{name}@1": "true"}) for name in "ab"]
    text = written("xml", pools)
    part, names = found(run, text, "--requires software-b@1=true --quantity 1")
    elements = etree.fromstring(text).xpath(part["query"]["xpath"], namespaces={"glue": GLUE.uri})
    assert [each.findtext(GLUE("Name")) for each in elements] == names == ["b"]


def test_users_text_stays_text_in_a_filter_and_the_rest_is_listed(run):
    terms = (
        "--requires 'os=a*)(b\\' --requires zone=east --each memory=1GiB --quantity 'poisson(3)'"
    )
    shown = run(f"glue find {saved(SITE_BDII)} {terms} {WHEN} --query")
    assert r"(GLUE2ExecutionEnvironmentOSFamily:caseIgnoreMatch:=a\2a\29\28b\5c)" in shown
    assert "https://ce.example.org/arex" in shown
    rest = shown.partition("Not translated:")[2]
    for words in ("Time:", "An uncertain quantity", "zone = east: GLUE has no", "The memory that"):
        assert words in rest
    assert "os =" not in rest


def test_only_the_site_that_the_user_names_is_asked(run, server, monkeypatch):
    heard = []

    def listener(environ, respond):
        heard.append(environ)
        respond("404 Not Found", [])
        return []

    monkeypatch.setenv("QUARTERMASTER_PASSWORD", PASSWORD)
    with serving(listener) as elsewhere:
        find = f"glue find {saved(written('ldif', POOLS, elsewhere))} --pool compute {WHEN}"
        assert run(f"{find} --quantity 4 --json")["quote"] is None
        assert "Give --url" in run(f"{find} --quantity 4 --user alice", status=2)
        login = f"--url {server} --user alice"
        run(f"reserve --pool compute {WHEN} --quantity 8 {login}")
        assert "As asked." in run(f"{find} --quantity 2 {login}")
        answers = run(f"{find} --quantity 4 {login} --json")["quote"]
        assert answers[0]["refusal"]["code"] == "NoCapacity"
        assert run(f"{find} --quantity 11 {login} --json")["quote"] is None
    assert not heard
