import pytest

from quartermaster.services.agreements.queue import serve_queue

pytestmark = pytest.mark.usefixtures("alice")

RESERVE = "reserve --pool compute --quantity 8 --duration 2h"


def test_asap_starts_when_the_pool_has_room(run):
    first = run(f"{RESERVE} --json")
    assert "--asap" in run(RESERVE, status=1)
    second = run(f"{RESERVE} --asap --id next --json")
    assert second["parts"][0]["start"] == first["parts"][0]["end"]
    assert run(f"{RESERVE} --asap --id next --json")["key"] == second["key"]
    assert "needs a duration" in run(
        "reserve --pool compute --quantity 8 --end never --asap", status=2
    )


def test_a_request_shows_its_place_until_it_is_booked(run, site, clock):
    run(f"{RESERVE} --id first")
    assert "waits in the queue" in run(f"{RESERVE} --wait --id second")
    assert run(f"{RESERVE} --wait-for 1d --id third --json")["place"] == 2
    assert "place 2 in the queue" in run("list")
    assert run("list --pending --json") == []
    shown = run("show second")
    assert all(words in shown for words in ("place 1", "Deadline", "short by 6 nodes"))
    run("cancel first")
    serve_queue(site, clock.now)
    assert run("show second --json")["state"] == "Observed"
    assert run("show third --json")["place"] == 1
