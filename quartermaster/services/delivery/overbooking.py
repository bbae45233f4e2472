"""What overbooking sold: the booked peaks beyond a pool's capacity, and their share of revenue."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np

from quartermaster.model.billing.money import rounded
from quartermaster.model.delivery.report import Overbooking, Revenue
from quartermaster.model.delivery.tracking import round_amount
from quartermaster.model.time.instants import HOUR
from quartermaster.services.delivery.sales import Sale


def overbooking(sales: Sequence[Sale], capacity: float) -> Overbooking:
    """Compare the sum of the peaks with the capacity.

    While peaks add up to 15 of 10 nodes, a third of each could not have been sold by peak. A part's
    price is spread over its peak unit-hours, and that share of it is put down to overbooking.
    """
    uses = [use for sale in sales for use in sale.booked]
    instants, places = np.unique(
        np.concatenate([[0], *(use.instants for use in uses)]), return_inverse=True
    )
    changes = np.concatenate([[0], *(np.diff(use.peaks, prepend=0) for use in uses)])
    peaks = np.bincount(places, changes).cumsum().round(9)
    beyond, hours = np.maximum(peaks[:-1] - capacity, 0), np.diff(instants) / HOUR
    # At each instant, the hours so far of one booked unit that lay beyond the capacity.
    so_far = np.append(0, np.cumsum(hours * beyond / np.where(beyond, peaks[:-1], 1)))

    def share_beyond(sale: Sale) -> Decimal:
        over = sum(
            float(use.peaks[:-1] @ np.diff(so_far[instants.searchsorted(use.instants)]))
            for use in sale.booked
        )
        return Decimal(over / sale.peak_unit_hours if over else 0)

    def total(amounts: Iterable[Decimal]) -> Decimal:
        return rounded(sum(amounts, Decimal(0)))

    revenue = []
    for currency in sorted({name for s in sales for name in (*s.price, *s.best_effort_price)}):
        best_effort = total(sale.best_effort_price.get(currency, Decimal(0)) for sale in sales)
        priced = [(sale, sale.price[currency]) for sale in sales if currency in sale.price]
        revenue.append(
            Revenue(
                currency=currency,
                total=total([best_effort, *(price for _, price in priced)]),
                best_effort=best_effort,
                beyond_capacity=total(price * share_beyond(sale) for sale, price in priced),
            )
        )
    return Overbooking(
        capacity=capacity,
        highest_peaks=round_amount(float(peaks.max())),
        unit_hours_beyond=round(float(beyond @ hours), 6),
        revenue=tuple(revenue),
    )
