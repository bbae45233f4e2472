"""How far a pool's machines move together, in the planner's sense."""

import numpy as np

from quartermaster.forecast.history import History


def fit_correlation(history: History, assurance: float) -> float:
    """The least correlation at which the planner would have covered the history's total."""
    usage = np.nan_to_num(history.usage)
    together = np.sort(usage, axis=0).sum(axis=1)
    target = 1.05 * np.quantile(usage.sum(axis=1), assurance)
    return float(min((1 - assurance) / max(np.mean(together >= target), 1e-9), 1))
