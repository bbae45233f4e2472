"""A pool's meter and grace in the site file, and what the operator's commands show of them."""

import json
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from quartermaster.cli import application
from quartermaster.formats.site_file.site import read_site
from quartermaster.model.errors import InvalidSite

METER = {"url": '"http://127.0.0.1:9090"', "query": '"""sum by (tenant)\n(bytes)"""'}


@pytest.fixture
def write(tmp_path):
    def write(pool="", **keys):
        meter = "\n".join(f"{key} = {value}" for key, value in (METER | keys).items())
        path = tmp_path / "site.toml"
        path.write_text(f'[pools.a]\ncapacity = 9\nunits = "GiB"\n{pool}\n[pools.a.meter]\n{meter}')
        return path

    return write


def test_a_meters_files_are_beside_the_site_file(write, tmp_path):
    meter = read_site(write(token_file='"token"', every='"1m"', units='"B"'))[1].meters["a"]
    assert (meter.token_file, meter.every) == (str(tmp_path / "token"), timedelta(minutes=1))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"pool": 'enforcement = { kind = "slurm" }'}, "measures its pool itself"),
        ({"every": '"301s"'}, "from 1s to 5m"),
        ({"every": '"0s"'}, "every"),
        ({"url": '"prometheus:9090"'}, "url is not valid"),
        ({"url": '"https://qm:hunter2@127.0.0.1"'}, "no user, password"),
        ({"url": '"https://127.0.0.1/?token=hunter2"'}, "no user, password"),
        ({"token": '"hunter2"'}, "token_file"),
        ({"password": '"hunter2"'}, "password_file"),
        ({"user": '"qm"'}, "go together"),
        ({"user": '"qm"', "password_file": '"p"', "token_file": '"t"'}, "not both"),
        ({"ca_file": '"ca.pem"'}, "https"),
        ({"query": '" "'}, "query is empty"),
        ({"units": '"nodes"'}, "do not convert"),
        ({"part_label": '"part"'}, "needs agreement_label"),
        ({"agreement_label": '"key"', "tenant_label": '"user"'}, "either"),
        ({"absent": '"zero"'}, "idle"),
    ],
)
def test_a_meter_that_cannot_work_is_refused_with_the_cure(write, keys, words):
    with pytest.raises(InvalidSite, match=words) as error:
        read_site(write(**keys))
    assert "pools.a.meter" in str(error.value)
    assert "hunter2" not in str(error.value)


def test_the_operator_sees_the_meter_and_the_grace(write, tmp_path):
    def run(*words):
        result = CliRunner().invoke(application(), [*words, "--data", str(tmp_path / "data")])
        assert result.exit_code == 0, result.output
        return result.stdout

    assert "~ meter of a: url none -> 'http://127.0.0.1:9090'" in run("apply", str(write()))
    changes = run("apply", str(write('grace = "2m"', every='"5s"')))
    assert "~ pool a: grace PT5M -> PT2M\n~ meter of a: every PT30S -> PT5S" in changes
    assert "grace PT2M" in run("pools")
    assert "No server is polling" in run("enforcement")
    assert json.loads(run("enforcement", "--json"))[0]["meter"]["checked_at"] is None
