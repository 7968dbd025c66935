"""Turn statistics into p-values. Entry 0 of each is that of the true sides, and the rest are shuffles'."""

from collections.abc import Iterable

import numpy as np

MIN_LEVEL = 0.001
_AUXILIARY_LEVEL_FRACTION = 0.1


def p_value(statistic: np.ndarray) -> float:
    return float(np.mean(statistic >= statistic[0]))


def evidence(statistic: np.ndarray) -> np.ndarray:
    """−log p of each entry among the others. Past the top hundredth, an exponential tail carries it on."""
    values = np.round(statistic / (np.abs(statistic).mean() + 1e-12), 4)  # so that rounding breaks no tie
    ordered, count = np.sort(values), len(values)
    found = -np.log(1 - np.searchsorted(ordered, values) / count)
    tenth, hundredth = ordered[-(count // 10)], ordered[-(count // 100)]
    if hundredth == tenth:
        return found
    return np.where(values > hundredth, np.log(100) + np.log(10) * (values - hundredth) / (hundredth - tenth), found)


def combined(parts: Iterable[tuple[float, np.ndarray]]) -> float:
    """The p-value of Σ weight / p^0.7, which is itself ranked among the shuffles."""
    return p_value(np.logaddexp.reduce([np.log(weight) + 0.7 * evidence(statistic) for weight, statistic in parts]))


def adjust_auxiliary_p_value(raw_p_value: float, test_count: int = 1) -> float:
    """Apply Bonferroni's correction to one of `test_count` tests outside the permutation test.

    Together they get `_AUXILIARY_LEVEL_FRACTION` of the level.
    """
    return min(max(raw_p_value * test_count / _AUXILIARY_LEVEL_FRACTION, MIN_LEVEL), 1.0)


def corrected(statistics: np.ndarray) -> np.ndarray:
    """A p-value for each column that allows for their number (Westfall and Young's step-down)."""
    order = np.argsort(statistics[0], kind="stable")
    largest = np.maximum.accumulate(statistics[:, order], axis=1)
    raw = (largest >= statistics[0, order] - 1e-4).mean(0)
    found = np.empty(len(order))
    found[order] = np.maximum.accumulate(raw[::-1])[::-1]
    return found
