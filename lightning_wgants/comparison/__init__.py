"""Are two samples different, and where? A permutation test on rows, which imports no torch."""

from lightning_wgants.comparison.verdict import Change, Link, Verdict, row_limit, two_sample_test

__all__ = ["Change", "Link", "Verdict", "row_limit", "two_sample_test"]
