"""A run on a user's own LightningDataModule can be evaluated."""

import json

import pytest
import torch
from helpers import only
from lightning import LightningDataModule
from torch.utils.data import DataLoader, TensorDataset

from lightning_wgants import WGANTS, evaluate
from lightning_wgants.errors import InputError


class TrainingRows(LightningDataModule):
    sample_shape = (3,)

    def __init__(self, shift: float = 0.0):
        super().__init__()
        self.shift = shift

    def setup(self, stage):
        self.rows = torch.randn(140, 3, generator=torch.Generator().manual_seed(0))

    def train_dataloader(self):
        return DataLoader(self.rows[:100], 20, shuffle=True)


class ValidatedRows(TrainingRows):
    def val_dataloader(self):
        return DataLoader(self.rows[100:] + self.shift, 16)


class LabelledImages(LightningDataModule):
    def train_dataloader(self):
        pixels = torch.randint(256, (40, 1, 8, 8), dtype=torch.uint8)
        return DataLoader(TensorDataset(pixels, torch.arange(40) % 2), 8)

    test_dataloader = train_dataloader


def test_the_command_scores_against_the_validation_loader(wgants):
    flags = ["--trainer.max_steps=1", "--trainer.limit_val_batches=0", "--model.width=4"]
    wgants("fit", f"--data={__name__}.ValidatedRows", *flags)
    command = ["evaluate", only("runs/*/last.ckpt"), "--json", "--count=100"]
    assert "--trust" in wgants.fails(*command)
    scores = json.loads(wgants(*command, f"--trust={__name__}"))
    assert scores["real_samples"] == 40 and scores["wasserstein"] < 5
    shifted = json.loads(wgants(*command, f"--trust={__name__}", "--data.shift=100"))
    assert shifted["wasserstein"] == pytest.approx(100 * 3**0.5, rel=0.02)


def test_labelled_images_are_scored_against_the_test_loader():
    module = WGANTS(sample_shape=(1, 8, 8), conditional=True, classes=["cat", "dog"])
    scores = evaluate(module, LabelledImages(), extractor="raw", count=40)
    assert scores["real_samples"] == 40 and list(scores["classes"]) == ["cat", "dog"]


def test_a_datamodule_without_held_out_data_is_refused():
    with pytest.raises(InputError, match="neither val_dataloader nor test_dataloader"):
        evaluate(WGANTS(sample_shape=(3,)), TrainingRows())
