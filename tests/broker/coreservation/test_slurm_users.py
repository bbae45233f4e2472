"""A Slurm pool is not sold to an account that Slurm does not know."""

from dataclasses import replace
from decimal import Decimal

import pytest

from quartermaster.enforcement.backends import knows_identity
from quartermaster.enforcement.slurm.commands import Controller
from quartermaster.model.billing.money import Bank, Funding
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.sharing import PolicyRefused
from tests.support.brokering import COMPUTE, rate
from tests.support.parts import HOUR, once
from tests.support.slurm import JOB_USER, running_slurm


def test_an_unknown_user_is_refused_with_the_reason_and_pays_nothing(grid):
    with running_slurm(nodes=1, cores=1) as slurm:
        users = {"alice": JOB_USER, "bob": "no-such-user", "broker": "no-such-user"}
        setup = SlurmSetup(conf=slurm.environment["SLURM_CONF"], identities=users)
        tariff = replace(rate(1), bank=Bank(funding=Funding(amount=Decimal(100), recharge=HOUR)))
        north = grid.site(COMPUTE, tariff=tariff, enforcement={"compute": setup})
        broker = grid.site().link({"north": north})
        alice, bob = broker.client(), north.client("bob")

        for book in (alice.reserve, alice.bargain, bob.reserve, bob.bargain):
            with pytest.raises(PolicyRefused, match='does not know "no-such-user"'):
                book([once(1)])
        assert (north.live(), north.client("broker").balance().available) == ([], 100)

        north.client().reserve([once(1)])
        broker.link({"north": north, "south": grid.site(COMPUTE)})
        assert alice.reserve([once(1)], rank='site != "north"').read().sites == {"main": "south"}
        assert Controller(setup.conf).reservations() == []
        assert knows_identity(setup, JOB_USER) is True
