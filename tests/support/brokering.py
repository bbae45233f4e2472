"""Values that the tests of brokers share."""

from datetime import timedelta
from decimal import Decimal

from quartermaster.model.billing.prices import Tariff
from quartermaster.model.pools import Pool
from tests.support.parts import once

SECOND = timedelta(seconds=1)
COMPUTE = Pool("compute", 10, "nodes", correlation=0, kind="server")
STORAGE = Pool("storage", 100, "GiB", correlation=0, kind="storage")
NETWORK = Pool("network", 10, "Gbit/s", correlation=0)
BOTH = once(4, name="cpu"), once(40, name="disk", pool="storage")


def rate(amount, currency="EUR"):
    return Tariff(currency=currency, rates={"compute": Decimal(amount), "storage": Decimal(1)})
