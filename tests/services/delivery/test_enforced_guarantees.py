"""Verdicts on a pool that the reconciler enforces through a real webhook."""

import base64
import json
from dataclasses import replace
from datetime import timedelta

import pytest
from werkzeug import Request, Response

from quartermaster.enforcement.reconciler import reconcile
from quartermaster.model.delivery.enforcement import WebhookSetup
from quartermaster.model.delivery.guarantees import Availability, Guarantee, StartDelay
from quartermaster.model.settings import Settings
from quartermaster.services.delivery.guarantees import judge, verdicts
from quartermaster.wire.terms.guarantees import write_guarantee
from tests.support.parts import HOUR, MONDAY, once
from tests.support.settings import apply_settings
from tests.support.threads import serving

START, SECOND = MONDAY + 9 * HOUR, timedelta(seconds=1)
TERMS = (Guarantee("up", Availability(0.9)), Guarantee("soon", StartDelay(10 * SECOND)))


@pytest.mark.parametrize(
    ("served_from", "works_from", "state"),
    [(0, 0, "Fulfilled"), (0, 12, "Violated"), (12, 0, "Violated")],
    ids=["on time", "back end refuses", "no server runs"],
)
def test_a_verdict_follows_what_the_back_end_gave(
    site, book, tmp_path, served_from, works_from, state
):
    given, given_at, second = [], [], -1

    @Request.application
    def back_end(request):
        if request.json["type"] == "allotment.provide":
            if second < works_from:
                return Response(status=503)
            given[:] = [request.json["data"]]
            given_at.append(second + 0.5)
        return Response(json.dumps({"allotments": given}))

    (secret := tmp_path / "secret").write_bytes(b"whsec_" + base64.b64encode(bytes(32)))
    with serving(back_end) as url:
        setup = WebhookSetup(url=url, secret_file=str(secret))
        apply_settings(site, Settings(enforcement={"compute": setup}))
        part = replace(once(4), end=START + 25 * SECOND)
        agreement = book(part, foreign=tuple(map(write_guarantee, TERMS)))
        # Passes never fall on the very instant of a start.
        for second in (-1, *range(served_from, 25, 2)):
            reconcile(site, "compute", START + (second + 0.5) * SECOND)
    judge(site, part.end)
    late = given_at[0] if state == "Violated" else 0
    assert [(v.state, v.measured) for v in verdicts(site, agreement, part.end)] == [
        (state, pytest.approx(1 - late / 25, abs=0.021)),
        (state, late),
    ]
