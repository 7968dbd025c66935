"""Small tables are not learnt by heart, and the scores that would show it are right."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import quiet_trainer
from scipy.spatial.distance import cdist
from scipy.stats import ks_2samp

from lightning_wgants import WGANTS
from lightning_wgants.datamodules import ArrayDataModule, TableDataModule
from lightning_wgants.metrics import tabular
from lightning_wgants.metrics.table_report import copying


def near_copies(train, made, has_levels):
    train = np.unique(train, axis=0)
    scale = train[:, ~has_levels].std(0)

    def distances(rows):
        squares = cdist(rows[:, ~has_levels] / scale, train[:, ~has_levels] / scale, "sqeuclidean")
        return np.sqrt(squares + (rows[:, None, has_levels] != train[:, has_levels]).sum(2))

    gaps = np.sort(distances(train), 1)[:, 1]
    return (distances(made).min(1) < np.percentile(gaps, 5)).mean()


def linked(count, width, seed=0):
    mixing = np.random.default_rng(0).normal(size=(width, width)) / 3 + np.eye(width)
    return np.random.default_rng(seed).normal(size=(count, width)) @ mixing * np.logspace(-2, 3, width)


@pytest.mark.parametrize("kind", [ArrayDataModule, TableDataModule])
@pytest.mark.slow
def test_few_rows_are_copied_only_if_that_is_allowed(kind):
    real = linked(100, 8)
    pd.DataFrame(real, columns=list("abcdefgh")).to_csv("t.csv", index=False)
    shares = {}
    for allowed in (False, True):
        torch.manual_seed(0)
        module, data = WGANTS(width=64), kind("t.csv", batch_size=128, allow_copies=allowed)
        quiet_trainer(max_steps=1500).fit(module, datamodule=data)
        train, made = real[data.train_set.members], module.sample_table(2000, 0).to_numpy()
        shares[allowed] = near_copies(train, made, np.zeros(8, bool))
        assert np.abs(np.corrcoef(made.T) - np.corrcoef(train.T))[np.triu_indices(8, 1)].mean() < 0.1
    assert shares[False] <= 0.1 and shares[True] > 0.15


def test_near_copies_agree_with_their_definition():
    random, has_levels = np.random.default_rng(0), np.array([False] * 4 + [True] * 2)
    train, fresh = (np.c_[linked(400, 4, seed), random.integers(3, size=(400, 2))] for seed in (1, 2))
    train = np.r_[train, train[:8]]
    made = np.r_[fresh, train[:100] * np.where(has_levels, 1, 1.01)]
    found = copying(train, made, has_levels)
    assert found["near_copies"] == pytest.approx(near_copies(train, made, has_levels)) and found["near_copies"] > 0.2
    assert 16 / 408 < found["near_copies_reference"] <= 36 / 408


def test_the_scores_see_what_they_should():
    has_levels, random = np.array([False, False, False, True]), np.random.default_rng(0)
    real, same = (np.c_[x, x[:, 0] > 0] for x in (linked(1500, 3, seed) for seed in (1, 2)))
    unlinked = random.permuted(same, axis=0)
    assert tabular.detection(real, same, has_levels) == pytest.approx(0.5, abs=0.04)
    assert tabular.detection(real, unlinked, has_levels) > 0.7
    errors = tabular.column_errors(real, same * 1.0, has_levels)
    assert errors[1] == pytest.approx(ks_2samp(real[:, 1], same[:, 1]).statistic)
    assert errors[3] == pytest.approx(abs(real[:, 3].mean() - same[:, 3].mean()))
    gapped = np.where(np.arange(1500)[:, None] < 600, np.nan, real)
    assert tabular.column_errors(real, gapped, has_levels) == pytest.approx([0.4] * 4, abs=0.01)
    expected = np.abs(np.corrcoef(real.T) - np.corrcoef(unlinked.T))[np.triu_indices(4, 1)].mean()
    assert tabular.correlation_error(real, unlinked, has_levels) == pytest.approx(expected)
    assert (
        tabular.utility(same, real, has_levels, 3, True)
        > 0.98
        > 0.6
        > tabular.utility(unlinked, real, has_levels, 3, True)
    )
