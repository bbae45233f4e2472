from datetime import UTC, datetime

from quartermaster.model.agreements.agreement import Offer
from quartermaster.services.agreements.booking import create_agreement
from tests.support.parts import ALICE, HOUR, MONDAY, once


def test_pools_says_which_pool_maintenance_leaves_short_now(run, site, tmp_path, monkeypatch):
    monkeypatch.setenv("QUARTERMASTER_DATA", str(tmp_path / "site"))
    now = datetime.now(UTC)
    hours = (now - MONDAY) / HOUR
    create_agreement(site, ALICE, Offer((once(8, hours, hours + 2),)), now)
    assert "Short" not in run("pools")
    run(f"maintenance plan compute --start {now:%FT%TZ} --duration 1h --amount 6 --displace")
    warning = "Short by 4 nodes now. Because of maintenance, the capacity is down to 4 nodes."
    assert f"compute: {warning}" in run("pools")
