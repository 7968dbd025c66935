"""The paper's experiments, each run through the command at its tiny size."""

import json
from pathlib import Path

import numpy as np
import pytest
import timm
from PIL import Image

from lightning_wgants import wasserstein_distance
from lightning_wgants.experiments.ground_truth import Funnels
from lightning_wgants.experiments.store import Store


@pytest.fixture
def reproduce(wgants):
    """Returns the experiment's raw numbers. A few JPEG files stand in for the three data sets."""
    Path("photos").mkdir()
    for k, pixels in enumerate(np.random.default_rng(0).integers(256, size=(12, 32, 32, 3), dtype=np.uint8)):
        Image.fromarray(pixels).save(f"photos/{k}.jpg")

    def run(name, *options, figure=True):
        data = [f"--{name}=photos" for name in ("mnist", "cifar10", "lsun")]
        printed = wgants("reproduce", name, "--size=tiny", *data, *options)
        assert not figure or np.asarray(Image.open(printed.split()[-1])).std() > 10
        raw = Path(f"results/tiny/{name}.json")
        return json.loads(raw.read_text()) if raw.exists() else None

    return run


def test_parallel_lines(reproduce):
    rows = reproduce("parallel-lines")
    assert [row["Wasserstein"] for row in rows] == pytest.approx([abs(row["θ"]) for row in rows], abs=1e-6)
    assert [row["its gradient"] for row in rows] == pytest.approx(np.sign([row["θ"] for row in rows]), abs=1e-6)


def test_figure1(reproduce):
    raw = reproduce("figure1")
    assert len(raw) == 18
    assert raw["WGAN-TS, l1"]["exact"] > raw["WGAN-TS, l2"]["exact"] > 0.5
    assert (
        abs(raw["WGAN (clipped, not W₁), l2"]["curve"][-1]) < 0.01 < raw["WGAN-TS, weights scaled, l2"]["curve"][-1] < 1
    )


def test_figure2(reproduce):
    raw = reproduce("figure2")
    assert [np.shape(panel["values"]) for panel in raw.values()] == [(96, 96)] * 4
    assert raw["WGAN-TS, ℓ1"]["partners"] != raw["WGAN-TS, ℓ2"]["partners"]


def test_samples_and_table1_share_their_runs(reproduce, wgants, monkeypatch):
    reproduce("samples")
    grids = np.load("results/tiny/samples.npz")
    assert (
        len({grids[f"cifar10/{label}"].tobytes() for label in ("WGAN", "WGAN-GP", "FisherGAN", "SN-WD", "WGAN-TS")})
        == 5
    )
    network = timm.create_model("resnet10t")
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: network)
    raw = reproduce("table1", "--extractor=timm/resnet10t@32", figure=False)
    assert "Training" not in wgants.stderr
    assert [(score["samples"], score["extractor"]) for score in raw.values()] == [(20, "timm/resnet10t@32")] * 10


def test_table2(reproduce):
    raw = reproduce("table2", figure=False)
    assert len(raw) == 10
    assert {name for name, parts in raw.items() if "time/scaling" in parts} == {"wgan_ts, published settings"}
    table = Path("results/tiny/table2.md").read_text()
    for name, parts in raw.items():
        total, std = parts.pop("time/critic"), parts.pop("time/critic_std")
        assert f"{total:.3f} ± {std:.3f}" in table
        expected_keys = {"time/cost", "time/solve", "time/regression"} if name.startswith("wgan_ts") else set()
        assert parts.keys() - {"time/scaling"} == expected_keys
        assert sum(parts.values()) < total  # the sections are disjoint, and nested in the critic's


def test_ground_truth(reproduce):
    true, on_256, *_, critic = reproduce("ground-truth", figure=False)
    assert float(true["2 dimensions"]) == pytest.approx(float(on_256["2 dimensions"].split()[0]), rel=0.1)
    assert float(on_256["128 dimensions"].split()[0]) > 10 * float(true["128 dimensions"])
    assert critic["W₁ (error)"] == "WGAN-TS critic"


def test_active_learning(reproduce):
    raw = reproduce("active-learning")
    assert raw["labels"] == [10, 20]
    assert np.mean(raw["Wasserstein"]) > np.mean(raw["Random"]) > 0.2


@pytest.mark.parametrize("dimension", [2, 16])
def test_the_known_distance_pairs_are_optimally_coupled(dimension):
    funnels = Funnels(dimension)
    x = funnels.uniform(300, 0)
    moved = funnels.slide(x)
    assert wasserstein_distance(x, moved).item() == pytest.approx((x - moved).norm(dim=1).mean().item(), rel=1e-4)
    assert moved.abs().max() <= 2.5


def test_finished_runs_are_skipped_unless_their_settings_changed():
    store = Store(Path("results"))
    assert [store.once("run", steps, lambda k=k: k) for k, steps in enumerate((10, 10, 20))] == [0, 0, 2]
