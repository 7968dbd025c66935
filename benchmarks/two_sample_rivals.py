"""The usual two-sample tests. Each takes two matrices of numbers and gives a p-value."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import mannwhitneyu
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression


def pooled(a, b, random, shuffles=999):
    """The standardised rows, and signed weights for the true sides and then for each shuffle."""
    rows = np.concatenate([a, b])
    weights = np.tile(np.repeat([1 / len(a), -1 / len(b)], [len(a), len(b)]), (1 + shuffles, 1))
    random.permuted(weights[1:], axis=1, out=weights[1:])
    return (rows - rows.mean(0)) / rows.std(0).clip(min=1e-12), weights


def rank_of_first(values):
    return float(np.mean(values >= values[0] - 1e-12))


def mmd(a, b, random):
    """With a Gaussian kernel as wide as the median distance."""
    rows, weights = pooled(a, b, random)
    squares = cdist(rows, rows, "sqeuclidean")
    return rank_of_first(np.einsum("ij,ij->i", weights @ np.exp(-squares / (np.median(squares) + 1e-12)), weights))


def ks(a, b, random):
    """The largest statistic of any column, by permutation, which is never weaker than Bonferroni's correction."""
    rows, weights = pooled(a, b, random, 299)
    largest = np.zeros(len(weights))
    for column in rows.T:
        order = column.argsort()
        ends = np.diff(column[order], append=np.inf) > 0
        largest = np.maximum(largest, np.abs(weights[:, order].cumsum(1)[:, ends]).max(1))
    return rank_of_first(largest)


def classifier_test(model):
    def test(a, b, random):
        """Learn on half of the rows, and test the AUC on the rest."""
        rows, weights = pooled(a, b, random, 0)
        second, learns = weights[0] < 0, np.arange(len(rows)) % 2 == 0
        scores = model.fit(rows[learns], second[learns]).decision_function(rows[~learns])
        return float(mannwhitneyu(scores[second[~learns]], scores[~second[~learns]], alternative="greater").pvalue)

    return test


RIVALS = {
    "MMD": mmd,
    "KS": ks,
    "trees": classifier_test(HistGradientBoostingClassifier(max_iter=40, max_bins=32, min_samples_leaf=10)),
    "logistic": classifier_test(LogisticRegression(C=0.1)),
}
