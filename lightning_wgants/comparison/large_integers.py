"""Keep integers above 2**53 distinct, although the test works in float64."""

import numpy as np

RANK_ASPECT = "rank of the exact integer"
NO_DISTANCE = "Some integers above 2**53 are equal in float64. Subtract an offset from them."


def rank_if_rounded(integers: np.ndarray) -> np.ndarray | None:
    """Return the dense ranks of `integers` if float64 would merge some of them, and None otherwise."""
    distinct, ranks = np.unique(integers, return_inverse=True)
    return ranks.astype(float) if len(np.unique(distinct.astype(float))) < len(distinct) else None
