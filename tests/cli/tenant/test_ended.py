import pytest

from quartermaster.client import Client, ResourceUnknown
from tests.support import PASSWORD
from tests.support.parts import DAY, MONDAY, once


def test_ended_agreements_stay_readable_while_their_addresses_fault(run, alice, server, clock):
    with Client(server, "alice", PASSWORD) as client:
        ran = client.reserve([once(2)], agreement_id="ran", name="Training")
        gone = client.reserve([once(3)], agreement_id="gone")
        gone.terminate(reason="Plans changed")
        assert "cancelled" in run("show gone")
        gone.destroy()
        clock.now = MONDAY + DAY
        for handle in (ran, gone):
            with pytest.raises(ResourceUnknown):
                handle.read()
        assert client.ended_agreement(gone.address).agreement.parts == (once(3),)
    assert run("list --json") == []
    assert "2027-02-01 17:00 UTC, completed" in run("show ran")
    assert run("show gone --json")["ending"]["reason"] == "Plans changed"
    assert "Training" in (first := run("list --ended --limit 1"))
    assert "gone" not in first
    assert [each["key"] for each in run("list --ended --before ran --json")] == [gone.key]
    assert "Add --ended" in run("list --limit 5", status=2)
    with Client(server, "bob", PASSWORD) as other:
        assert other.history() == []
        with pytest.raises(ResourceUnknown):
            other.ended_agreement(ran.key)


def test_the_operator_sees_the_history_and_its_names_in_the_audit_log(run, site_url, server):
    with Client(server, "alice", PASSWORD) as client:
        client.reserve([once(2)], agreement_id="job", name="Training").destroy()
    place = f"--database '{site_url}'"
    assert [each["tenant"] for each in run(f"list --ended {place} --json")] == ["alice"]
    assert "(Training)" in run(f"audit --limit 1 {place}")
    (event,) = run(f"audit --limit 1 {place} --json")
    assert (event["action"], event["agreement_id"]) == ("agreement.destroy", "job")
