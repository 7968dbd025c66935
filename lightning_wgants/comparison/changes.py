"""Say what changed, in the data's own terms."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from lightning_wgants.comparison.columns import ASPECTS, BLANK, CUTS, OTHER, RARE, mid_ranks
from lightning_wgants.comparison.pool import Pool
from lightning_wgants.readers.fields import Field


@dataclass(frozen=True)
class Change:
    """One column's clearest change: `what` went from `a` to `b`."""

    what: str
    a: float | str
    b: float | str
    gap: float
    """The largest difference between the sides' shares of any range from below, or of any set of levels."""
    p_value: float
    """Corrected for the number of columns. It is 0 for a change of schema."""

    @classmethod
    def from_schema(cls, what: str, a: str, b: str) -> "Change":
        """Return a change that is certain, so needs no test."""
        return cls(what, a, b, gap=1.0, p_value=0.0)


@dataclass(frozen=True)
class Link:
    """Two columns whose correlation went from `a` to `b`. Numbers enter as the normal scores of their ranks."""

    columns: tuple[str | int, str | int]
    what: str
    """Such as "mass with town=Oslo"."""
    a: float
    b: float
    p_value: float


def describe(field: Field, values: np.ndarray, pool: Pool, aspect: int, p_value: float) -> Change:
    """`values` are one column of the pool."""
    values, counts = values.astype(float), pool.counts
    distinct, places = np.unique(values, return_inverse=True)
    gap = compute_gap(field, values, counts)

    def share(what: str, members: np.ndarray, among: np.ndarray = counts) -> Change:
        a, b = among @ members / among.sum(1)
        return Change(f"share {what}", float(a), float(b), gap, p_value)

    blank = np.isnan(values)
    known = counts * ~blank
    if field.levels and aspect == OTHER:
        return share("of rare levels", (np.bincount(places, pool.observations) < RARE)[places])
    if (aspect == BLANK if field.levels else ASPECTS[aspect] == "blanks") or not known.sum(1).all():
        return share("blank", blank)
    if field.levels:
        return share(f"of {field.levels[aspect].strip()}", values == aspect)
    if ASPECTS[aspect] == "commonest":
        value = distinct[np.bincount(places, known.sum(0)).argmax()]
        return share(f"at {format_value(field, value)}", values == value, known)
    if ASPECTS[aspect] == "cut":
        below = ~blank & (mid_ranks(values[:, None], pool.observations)[0][:, 0] <= CUTS[aspect - ASPECTS.index("cut")])
        return share(f"up to {format_value(field, values[below].max(initial=distinct[0]))}", below, known)
    is_infinite = np.isinf(values)
    if is_infinite.any():
        signs = [share(f"at {limit}", values == limit) for limit in (np.inf, -np.inf)]
        clearest = max(signs, key=_compute_difference)
        known = known * ~is_infinite
        if _compute_difference(clearest) >= gap / 2 or not known.sum(1).all():
            return clearest
    values, weights = np.where(np.isfinite(values), values, 0), known / known.sum(1, keepdims=True)
    means = weights @ values
    if ASPECTS[aspect] == "spread":
        away = np.sqrt(weights) * (values - means[:, None])
        a, b = np.hypot.reduce(away, axis=1)
        return Change("deviation in seconds" if field.kind == "date" else "deviation", float(a), float(b), gap, p_value)
    a, b = (format_value(field, mean) if field.kind == "date" else float(mean) for mean in means)
    return Change("mean", a, b, gap, p_value)


def compute_gap(field: Field, values: np.ndarray, counts: np.ndarray) -> float:
    """Return the total variation distance for a category, and the Kolmogorov–Smirnov distance otherwise."""
    _, indices = np.unique(values, return_inverse=True)
    fractions_a, fractions_b = (np.bincount(indices, sample_counts) / sample_counts.sum() for sample_counts in counts)
    differences = fractions_a - fractions_b
    return float(np.abs(differences).sum() / 2 if field.levels else np.abs(differences.cumsum()).max())


def _compute_difference(change: Change) -> float:
    return abs(float(change.a) - float(change.b))


def coordinate(field: Field, level: float) -> str:
    if np.isnan(level):
        return str(field.name)
    return f"{field.name}={field.levels[int(level)].strip() if level >= 0 else 'blank' if level == BLANK else 'rare'}"


def correlations(pair: np.ndarray, counts: np.ndarray) -> list[float]:
    """On each side."""
    matrices = (np.cov(pair.T, fweights=side, ddof=0) for side in counts)
    return [float(m[0, 1] / max(np.sqrt(m[0, 0] * m[1, 1]), 1e-12)) for m in matrices]


def format_value(field: Field, value: float) -> str:
    if field.kind != "date":
        return f"{value:.10g}"
    return str(timedelta(seconds=float(value)) if field.is_duration else np.datetime64(round(value), "s"))
