"""Scores for generated rows of a table. Each takes matrices of values, with NaN for a blank."""

import warnings
from typing import Any

import numpy as np

_MOST_LEVELS = 250  # the trees take 255
_LINKED_LEVELS = 8


def _for_trees(values: np.ndarray, has_levels: np.ndarray) -> np.ndarray:
    """With levels numbered by how common they are, and the rarest pooled."""
    values = values.copy()
    for k in np.flatnonzero(has_levels):
        known = ~np.isnan(values[:, k])
        _, places, counts = np.unique(values[known, k], return_inverse=True, return_counts=True)
        values[known, k] = (-counts).argsort(kind="stable").argsort()[places].clip(max=_MOST_LEVELS)
    return values


def _fitted(values: np.ndarray, target: np.ndarray, has_levels: np.ndarray, classifies: bool) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    kind = HistGradientBoostingClassifier if classifies else HistGradientBoostingRegressor
    is_empty, leaf = np.isnan(values).all(0), int(np.clip(len(values) // 20, 2, 20))
    trees = kind(
        categorical_features=has_levels & ~is_empty, min_samples_leaf=leaf, early_stopping=False, random_state=0
    )
    return trees.fit(np.where(is_empty, 0, values), target)


def detection(real: np.ndarray, fake: np.ndarray, has_levels: np.ndarray) -> float | None:
    """The AUC of boosted trees that tell the two apart, fitted on 60% of each. 0.5 is best."""
    from sklearn.metrics import roc_auc_score

    size = min(len(real), len(fake))
    if size < 5:
        return None
    both = _for_trees(np.concatenate([real[:size], fake[:size]]), has_levels)
    is_fake, is_fitted = np.arange(2 * size) >= size, np.tile(np.arange(size) % 5 < 3, 2)
    trees = _fitted(both[is_fitted], is_fake[is_fitted], has_levels, True)
    return float(roc_auc_score(is_fake[~is_fitted], trees.predict_proba(both[~is_fitted])[:, 1]))


def column_errors(real: np.ndarray, fake: np.ndarray, has_levels: np.ndarray) -> np.ndarray:
    """From 0 to 1: the total variation of a category, or else the Kolmogorov–Smirnov distance. Blanks count."""
    errors = []
    for ours, theirs, is_category in zip(real.T, fake.T, has_levels, strict=True):
        distinct, places = np.unique(np.r_[ours, theirs], return_inverse=True)
        shares = [np.bincount(side, minlength=len(distinct)) / len(side) for side in np.split(places, [len(ours)])]
        gaps = shares[0] - shares[1]
        errors.append(np.abs(gaps).sum() / 2 if is_category else np.abs(gaps.cumsum()).max())
    return np.array(errors)


def correlation_error(real: np.ndarray, fake: np.ndarray, has_levels: np.ndarray) -> float | None:
    """The mean absolute error in Pearson's correlation, over all pairs of columns.

    A category stands for the indicators of its commonest levels, and a pair's error is the mean of theirs.
    """
    import pandas as pd

    parts: list[tuple[int, float | None]] = []
    for k in range(real.shape[1]):
        levels, counts = np.unique(real[:, k], return_counts=True)
        common = levels[(-counts).argsort(kind="stable")[:_LINKED_LEVELS]]
        parts += [(k, level) for level in common if level >= 0] if has_levels[k] else [(k, None)]

    def correlations(x: np.ndarray) -> np.ndarray:
        spread = np.column_stack([x[:, k] if level is None else x[:, k] == level for k, level in parts]).astype(float)
        if np.isnan(spread).any():
            return pd.DataFrame(spread).corr().to_numpy()
        return np.atleast_2d(np.corrcoef((spread - spread[0]).T))

    owners = np.array([k for k, _ in parts], int)
    if len(set(owners)) < 2:
        return None
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a constant has no correlation
        errors = np.abs(correlations(real) - np.nan_to_num(correlations(fake)))
    share = 1 / np.bincount(owners)[owners]
    weights = np.outer(share, share) * (owners[:, None] != owners) * np.isfinite(errors)
    return float((np.nan_to_num(errors) * weights).sum() / weights.sum()) if weights.any() else None


def utility(train: np.ndarray, test: np.ndarray, has_levels: np.ndarray, target: int, classifies: bool) -> float | None:
    """The accuracy, or the R², on `test` of boosted trees that learn one column from the others in `train`."""
    train, test = (x[~np.isnan(x[:, target])] for x in (train, test))
    if len(train) < 2 or len(test) < 2 or train.shape[1] < 2:
        return None
    others = np.arange(train.shape[1]) != target
    known, unseen = np.split(_for_trees(np.r_[train, test][:, others], has_levels[others]), [len(train)])
    answers = test[:, target]
    if classifies:
        classes, places = np.unique(train[:, target], return_inverse=True)
        guesses = _fitted(known, places, has_levels[others], True).predict(unseen) if len(classes) > 1 else 0
        return float((classes[guesses] == answers).mean())
    errors = _fitted(known, train[:, target], has_levels[others], False).predict(unseen) - answers
    return float(1 - np.square(errors).mean() / answers.var()) if answers.var() else None
