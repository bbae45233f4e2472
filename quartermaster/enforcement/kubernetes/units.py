"""From a pool's units to those of a quota's keys."""

import math
import re
from fractions import Fraction

from quartermaster.enforcement.kubernetes.pods import full_key
from quartermaster.model.delivery.enforcement import Allotment, KubernetesSetup
from quartermaster.model.errors import InvalidOffer, InvalidSite, did_you_mean
from quartermaster.model.pools import Pool
from quartermaster.model.units import conversion

# Each kind of key, and the units that Kubernetes counts it in; None for whole things.
_KEYS = {
    r"(requests|limits)\.cpu": "cores",
    r"(requests|limits)\.(memory|ephemeral-storage)|requests\.(storage|hugepages-\w+)": "B",
    r"[a-z0-9.-]+/requests\.storage": "B",
    r"requests\.[a-z0-9.-]+/[\w.-]+|count/[a-z0-9.-]+|[a-z0-9.-]+/persistentvolumeclaims": None,
    r"pods|persistentvolumeclaims|services(\.loadbalancers|\.nodeports)?": None,
}


class Scales:
    def __init__(self, pool: Pool, setup: KubernetesSetup) -> None:
        self._pool = pool
        self.main_key = full_key(setup.resource)
        self._dimensions = {name: full_key(key) for name, key in setup.dimensions.items()}
        self._factors = {self.main_key: self._factor("resource", self.main_key, pool.units)}
        for name, key in self._dimensions.items():
            field = f"dimensions.{name}"
            if name not in pool.dimensions:
                hint = did_you_mean(name, pool.dimensions)
                raise self._invalid(f"{field} is not one of the pool's dimensions.{hint}")
            if key in self._factors:
                raise self._invalid(f'{field} is "{key}", which is used twice.')
            self._factors[key] = self._factor(field, key, pool.dimensions[name].units)
        self.keys = tuple(self._factors)

    def share(self, allotment: Allotment) -> dict[str, int]:
        """In thousandths, the finest that a quota takes."""
        amounts = dict.fromkeys(self.keys, 0.0) | {self.main_key: allotment.amount}
        for name, key in self._dimensions.items():
            if size := allotment.dimensions.get(name):
                amounts[key] = size.value * conversion(
                    size.units, self._pool.dimensions[name].units
                )
        share = {}
        for key, amount in amounts.items():
            step = 1 if key.endswith(".cpu") else 1000
            exact = Fraction(amount) * self._factors[key] * 1000 / step
            share[key] = step * math.ceil(round(exact, 4))
        return share

    def in_pool_units(self, thousandths: Fraction) -> float:
        return float(thousandths / 1000 / self._factors[self.main_key])

    def _factor(self, field: str, key: str, units: str) -> Fraction:
        kinds = [base for pattern, base in _KEYS.items() if re.fullmatch(pattern, key, re.ASCII)]
        if not kinds:
            raise self._invalid(
                f'{field} is {key!r}, which is no quota key. Write it like "requests.cpu", '
                '"requests.memory", "requests.nvidia.com/gpu" or "pods".'
            )
        try:
            return conversion(units, kinds[0] or units)
        except InvalidOffer:
            fitting = "cores or millicores" if kinds[0] == "cores" else "units of data, like GiB"
            raise self._invalid(
                f'{field} is "{key}", which is counted in {fitting}, not in "{units}".'
            ) from None

    def _invalid(self, problem: str) -> InvalidSite:
        return InvalidSite(f'Pool "{self._pool.name}": {problem}')
