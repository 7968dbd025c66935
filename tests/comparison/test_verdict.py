"""The two-sample test on rows."""

import numpy as np
import pytest
from scipy import stats

from lightning_wgants.comparison import duplicates, two_sample_test
from lightning_wgants.comparison.columns import mid_ranks
from lightning_wgants.comparison.combining import corrected
from lightning_wgants.comparison.pool import Pool


def p_values(draw, trials):
    return np.array([two_sample_test(*draw(np.random.default_rng(k)), seed=k).p_value for k in range(trials)])


def with_blanks(random, count):
    return np.where(random.random((count, 3)) < 0.3, np.nan, random.exponential(size=(count, 3)).round())


UNCHANGED = {
    "plain": lambda r: r.normal(size=(2, 30, 3)),
    "ties": lambda r: (r.integers(2, size=(90, 2)), r.integers(2, size=(25, 2))),
    "some ties": lambda r: (r.poisson(2, size=(120, 3)), r.poisson(2, size=(20, 3))),
    "blanks": lambda r: (with_blanks(r, 20), with_blanks(r, 60)),
    "a tenth repeated": lambda r: (r.normal(size=(60, 3)), r.normal(size=(54, 3))[np.arange(60) % 54]),
    "sentinels": lambda r: np.where(r.random((2, 80, 3)) < 0.05, r.choice([1e8, np.inf], 3), r.normal(size=(2, 80, 3))),
    "many integer codes": lambda r: r.integers(100, size=(2, 80, 1)).astype(float),
    "few rows, often copied": lambda r: r.normal(size=(2, 15, 3)).repeat(10, 1),
    "tiny": lambda r: r.normal(size=(2, 2, 2)),
}
# Only the duplicate rate differs, so the permutation test on its own must not reject.
COPIED = {
    "copies": lambda r: (r.normal(size=(30, 3)), r.normal(size=(30, 3)).repeat(4, 0)),
    "copies on a small side": lambda r: (r.normal(size=(80, 3)), r.normal(size=(12, 3)).repeat([1, 3] * 6, 0)),
}


@pytest.mark.parametrize("case", UNCHANGED | COPIED)
def test_false_alarms_stay_at_the_level(monkeypatch, case):
    if case in COPIED:
        assert two_sample_test(*COPIED[case](np.random.default_rng(0))).duplicates
        monkeypatch.setattr(duplicates, "DUPLICATE_TOLERANCE", 1)
    found = p_values((UNCHANGED | COPIED)[case], 150)
    for level in (0.05, 0.25):
        assert (found <= level).sum() <= stats.binom.ppf(0.995, len(found), level)
    if case == "plain":
        assert stats.kstest(found, "uniform").pvalue > 0.005


def test_that_check_fails_if_copies_are_shuffled_apart(monkeypatch):
    monkeypatch.setattr(Pool, "are_copies", property(lambda pool: np.zeros(len(pool.rows), bool)))
    monkeypatch.setattr(duplicates, "DUPLICATE_TOLERANCE", 1)
    assert (p_values(COPIED["copies"], 20) <= 0.05).mean() > 0.2


@pytest.mark.parametrize(
    "draw",
    [
        lambda r: (r.random((200, 1)) < 0.5, r.random((200, 1)) < 0.8),
        lambda r: (r.integers(1, 11, (200, 1)) * 10, r.integers(1, 11, (200, 1)) * 13),
        lambda r: (np.zeros((20, 1)), np.ones((20, 1))),
        lambda r: (r.integers(3, size=(400, 1)), np.r_[r.integers(3, size=(380, 1)), np.full((20, 1), 3)]),
        lambda r: (r.normal(size=(200, 4)), np.zeros((200, 4))),
        lambda r: (r.normal(size=(300, 4)), np.r_[r.normal(size=(260, 4)), np.zeros((40, 4))]),
        lambda r: (r.normal(size=(200, 64)), r.normal(0.12, size=(200, 64))),
        lambda r: (r.normal(size=(200, 600)), r.normal(0, 0.95, size=(200, 600))),
    ],
)
def test_changes_are_found_with_and_without_ties(draw):
    assert p_values(lambda r: [x.astype(float) for x in draw(r)], 3).max() <= 0.01


def test_units_and_the_order_of_rows_change_nothing():
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 80, 4))
    units = np.array([1e-9, 1, 1e12, 3])
    moved = two_sample_test(random.permutation(a) * units + 7 * units, b[::-1] * units + 7 * units)
    assert moved.p_value == two_sample_test(a, b).p_value


def test_a_precision_is_no_difference():
    a = np.random.default_rng(0).integers(3, size=(500, 2)) / 10
    assert two_sample_test(a, a.astype(np.float32)).p_value > 0.95


def test_it_names_the_columns_and_their_changes():
    a, b = np.random.default_rng(0).normal(size=(2, 400, 30))
    b[:, 3] += 1
    b[:, 7] *= 2
    b[:100, 9] = np.nan
    found = two_sample_test(a, b).columns
    assert {name: change.what for name, change in found.items()} == {3: "mean", 7: "deviation", 9: "share blank"}
    assert (found[3].a, found[3].b) == pytest.approx((a[:, 3].mean(), b[:, 3].mean()))
    assert (found[7].b, found[9].a, found[9].b) == pytest.approx((b[:, 7].std(), 0, 0.25))
    assert found[3].gap == pytest.approx(stats.ks_2samp(a[:, 3], b[:, 3]).statistic)


def test_naming_is_corrected_for_the_number_of_columns():
    random = np.random.default_rng(0)
    named = [(corrected(random.normal(size=(200, 50))) <= 0.05).any() for _ in range(400)]
    assert 0.02 < np.mean(named) < 0.08


def test_it_says_when_only_links_changed():
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 200, 5))
    for x in (a, b):
        x[:, 4] += 2 * x[:, 1]
    b[:, 4] = random.permutation(b[:, 4])
    found = two_sample_test(a, b)
    assert (found.different, found.only_links, found.columns, found.links[0].columns) == (True, True, {}, (1, 4))
    assert (found.links[0].a, found.links[0].b) == pytest.approx([np.corrcoef(x.T)[1, 4] for x in (a, b)], abs=0.03)
    assert not two_sample_test(*(random.normal(shift, size=(200, 64)) for shift in (0, 0.1))).only_links


def test_a_reversed_link_among_many_columns():
    a, b = np.random.default_rng(0).normal(size=(2, 200, 100))
    a[:, 7], b[:, 7] = a[:, 7] + 2 * a[:, 50], b[:, 7] - 2 * b[:, 50]
    assert two_sample_test(a, b).links[0].what == "7 with 50"


def test_the_matchings_find_a_link_that_no_pair_shows():
    random = np.random.default_rng(0)
    a, b = random.uniform(size=(2, 900, 3))
    a[:, 2] = (a[:, 0] + a[:, 1]) % 1
    assert two_sample_test(a, b, level=0.01).only_links


def test_mid_ranks_agree_with_scipys():
    random = np.random.default_rng(0)
    values, totals = with_blanks(random, 40), random.integers(1, 4, 40)
    expected = stats.rankdata(values.repeat(totals, 0), axis=0, nan_policy="omit")
    expected = (expected - 0.5) / np.isfinite(expected).sum(0)
    found = np.where(np.isnan(values), np.nan, mid_ranks(values, totals)[0]).repeat(totals, 0)
    np.testing.assert_allclose(found, expected, rtol=1e-6)
