"""Checkpoints of the first release, against what that release made of them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import FORMAT_1, only, quiet_trainer, read
from torch import nn
from torch.utils.data import DataLoader

from lightning_wgants import SNWGAN, WGANTS, load, tasks
from lightning_wgants.datamodules import ArrayDataModule, DigitsDataModule, GaussiansDataModule, ImageFolderDataModule
from lightning_wgants.spaces import Images, Rows, Signals

EXPECTED = dict(np.load(FORMAT_1 / "expected.npz"))
RUNS = [key.removesuffix("/resumed") for key in EXPECTED if key.endswith("/resumed")]
PATHS = {"photos": FORMAT_1 / "photos", "table": FORMAT_1 / "table.csv", "images": FORMAT_1 / "images.npy"}


def data_of(name):
    kind = name.partition("-")[0]
    if kind in PATHS:
        return ImageFolderDataModule(PATHS[kind], 8) if kind == "photos" else ArrayDataModule(PATHS[kind])
    return GaussiansDataModule() if kind == "gaussians" else DigitsDataModule()


def resume(checkpoint, steps, path=None, **options):
    options |= {"trainer.max_steps": steps, "trainer.default_root_dir": "runs"} | ({"data.path": path} if path else {})
    return tasks.fit(ckpt_path=checkpoint, options=options)


def own_networks():
    critic = nn.Sequential(nn.Linear(2, 4).requires_grad_(False), nn.ReLU(), nn.Linear(4, 1))
    return {"generator": nn.Linear(3, 2), "critic": critic}


@pytest.mark.parametrize("name", [*RUNS, "python-sequences", "python-own"])
def test_it_opens_whole_and_gives_the_same_samples(name):
    path = FORMAT_1 / f"{name}.ckpt"
    module = load(path, **(own_networks() if name == "python-own" else {}))
    np.testing.assert_allclose(module.sample(3, seed=0), EXPECTED[f"{name}/samples"], atol=1e-5)
    renamed = {"adapted_penalty": "objective.penalty.adapted", "multiplier": "objective.multiplier"}
    state = module.state_dict()
    for key, value in read(path)["state_dict"].items():
        assert key in ("sampler.shape", "sampler.unit_bits") or torch.equal(state[renamed.get(key, key)], value)
    kinds = {"table": Rows, "gaussians": Rows, "python-own": Rows, "python-sequences": Signals}
    assert type(module.space) is kinds.get(name, kinds.get(name.partition("-")[0], Images))


@pytest.mark.parametrize("name", RUNS)
def test_it_resumes_as_its_release_did_and_keeps_its_split(name):
    path = FORMAT_1 / f"{name}.ckpt"
    as_released = {"data.allow_copies": True} if name.startswith("table") else {}
    as_released |= {"model.plan_weight": 0} if name == "table-wgan_ts" else {}
    run = resume(path, read(path)["global_step"] + 3, PATHS.get(name.partition("-")[0]), **as_released)
    np.testing.assert_allclose(load(run.checkpoint).sample(3, seed=0), EXPECTED[f"{name}/resumed"], atol=2e-3)
    assert read(run.checkpoint)["wgants"]["format"] == 3
    for checkpoint in (path, run.checkpoint):
        data = data_of(name)
        data.follow(load(checkpoint).split_record, load(checkpoint).space)
        assert data.held_out.members.tolist() == EXPECTED[f"{name}/held_out"].tolist()


def test_those_made_in_python_resume_there():
    for name, module, shape in (
        ("python-sequences", WGANTS(sample_shape=(2, 5), width=2, latent_shape=(3,)), (2, 5)),
        ("python-own", SNWGAN(latent_shape=(3,), **own_networks()), (2,)),
    ):
        loader = DataLoader(torch.randn(16, *shape), 8)
        quiet_trainer(max_steps=7).fit(module, loader, ckpt_path=FORMAT_1 / f"{name}.ckpt")
        assert module.critic_updates == 7
    table = WGANTS.load_from_checkpoint(FORMAT_1 / "table-wgan_ts.ckpt")
    np.testing.assert_allclose(table.sample(3, seed=0), EXPECTED["table-wgan_ts/samples"], atol=1e-5)
    assert table.space.columns == ("x", "y", "z")


def test_once_resumed_its_split_outlasts_renaming():
    photos = Path(shutil.copytree(PATHS["photos"], "photos"))
    run = resume(FORMAT_1 / "photos-wgan_gp.ckpt", 6, photos)
    before = sorted(path.name for path in photos.iterdir())
    for path in list(photos.iterdir()):
        path.rename(photos / f"new-{path.name}")
    data = ImageFolderDataModule(photos, 8)
    data.follow(run.module.split_record, run.module.space)
    held_out = [data.held_out.source.names[k] for k in data.held_out.members]
    assert held_out == [f"new-{before[k]}" for k in EXPECTED["photos-wgan_gp/held_out"]]


def test_it_is_not_scored_on_a_table_whose_rows_have_moved(wgants):
    header, *rows = PATHS["table"].read_text().splitlines()
    Path("sorted.csv").write_text("\n".join([header, *sorted(rows)]))
    checkpoint = FORMAT_1 / "table-wgan_ts.ckpt"
    assert json.loads(wgants("evaluate", checkpoint, "--data.path", PATHS["table"], "--json"))["real_samples"] == 4
    assert "rows have moved" in wgants.fails("evaluate", checkpoint, "--data.path=sorted.csv")
    resume(checkpoint, 6, "sorted.csv")
    assert "quality" not in only("runs/*/metrics.csv").read_text()
