"""Checkpoints of format 2, against what their release made of them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import read

from lightning_wgants import load, tasks
from lightning_wgants.datamodules import TableDataModule

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format-2"
CHECKPOINT_PATH = FIXTURE_DIRECTORY / "table.ckpt"
TABLE_PATH = FIXTURE_DIRECTORY / "table.csv"


def assert_samples_equal(checkpoint_path, expected_name):
    samples = pd.read_csv(tasks.sample(checkpoint_path, "samples.csv", count=20))
    pd.testing.assert_frame_equal(samples, pd.read_csv(FIXTURE_DIRECTORY / expected_name), atol=0.05)


def test_checkpoint_loads_every_weight_and_gives_the_same_samples():
    state = load(CHECKPOINT_PATH).state_dict()
    for key, value in read(CHECKPOINT_PATH)["state_dict"].items():
        assert key == "sampler._extra_state" or torch.equal(state[key], value)
    assert_samples_equal(CHECKPOINT_PATH, "table-samples.csv")


def test_run_resumes_as_released_with_its_split_and_a_notice(capsys):
    run = tasks.fit(ckpt_path=CHECKPOINT_PATH, options={"data.path": TABLE_PATH, "trainer.max_steps": 8})
    assert "did not count people" in capsys.readouterr().err
    assert_samples_equal(run.checkpoint, "table-resumed.csv")
    data = TableDataModule(TABLE_PATH)
    data.follow(run.module.split_record, run.module.space)
    assert data.held_out.members.tolist() == np.load(FIXTURE_DIRECTORY / "table-held-out.npy").tolist()


@pytest.mark.parametrize("name", ["pixels", "classes", "features"])
def test_image_checkpoint_gives_the_same_samples_and_resumes_as_released(name):
    expected = np.load(FIXTURE_DIRECTORY / "image-samples.npz")
    path = FIXTURE_DIRECTORY / f"{name}.ckpt"
    np.testing.assert_allclose(load(path).sample(3, seed=0), expected[f"{name}/samples"], atol=1e-5)
    run = tasks.fit(ckpt_path=path, options={"data.path": FIXTURE_DIRECTORY / "images.npz", "trainer.max_steps": 8})
    np.testing.assert_allclose(load(run.checkpoint).sample(3, seed=0), expected[f"{name}/resumed"], atol=5e-3)
