"""sample, export and evaluate."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import only, run
from PIL import Image

from lightning_wgants import load
from lightning_wgants.batches import as_floats
from lightning_wgants.datamodules import DigitsDataModule
from lightning_wgants.metrics.evaluation import Yardstick
from lightning_wgants.metrics.extractors import load_extractor
from lightning_wgants.networks import Sampler

DIGITS = Path(__file__).parents[1] / "fixtures" / "format-1" / "digits.ckpt"


@pytest.fixture
def rows(wgants):
    np.savetxt("rows.csv", 500 + 10 * np.random.default_rng(0).normal(size=(60, 3)), delimiter=",")
    wgants("fit", "--config=array/wgan_ts", "--data.path=rows.csv", "--trainer.max_steps=2", "--model.width=8")
    return only("runs/*/last.ckpt")


def test_every_form_holds_the_same_samples(wgants):
    expected = ((load(DIGITS).sample(70, seed=3) + 1) * 127.5).permute(0, 2, 3, 1).numpy()
    for out, batch in (("a.npy", 256), ("b.npy", 9), ("folder", 64), ("grid.png", 64), ("loop.gif", 64)):
        assert wgants("sample", DIGITS, "--count=70", "--seed=3", f"--batch_size={batch}", "--out", out) == f"{out}\n"
    assert np.load("a.npy").dtype == np.uint8
    folder = np.stack([Image.open(path) for path in sorted(Path("folder").iterdir())])[..., None]
    for pixels in (np.load("a.npy"), np.load("b.npy"), folder):
        np.testing.assert_allclose(pixels, expected, atol=0.51)
    np.testing.assert_allclose(np.asarray(Image.open("grid.png"))[2:30, 32:60], expected[1, ..., 0], atol=0.51)
    assert Image.open("loop.gif").n_frames == 60
    assert "not an empty folder" in wgants.fails("sample", DIGITS, "--out=folder")
    assert "too many" in wgants.fails("sample", DIGITS, "--count=1000000")


def test_50_000_samples_stream_without_lightning():
    script = (
        "import resource, sys; from lightning_wgants.cli import main\n"
        "def peak(count):\n"
        "    main(['sample', sys.argv[1], '--out=x.npy', '--force', f'--count={count}'])\n"
        "    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss\n"
        "few = peak(2000); assert peak(50_000) < 1.03 * few; assert 'lightning' not in sys.modules"
    )
    run(sys.executable, "-c", script, DIGITS)
    assert np.load("x.npy").shape == (50_000, 28, 28, 1)


def test_exports_reproduce_the_samples_without_this_package(wgants, rows):
    wgants("sample", rows, "--out=sampled.npy", "--count=5")
    assert abs(np.load("sampled.npy") - 500).max() < 50
    for name, checkpoint in (("digits", DIGITS), ("rows", rows)):
        module = load(checkpoint)
        np.savez(name, latents=module.sampler.latents(0, 5, 0), samples=module.sample(5, seed=0))
        for suffix in ("pt2", "onnx"):
            wgants("export", checkpoint, f"--out={name}.{suffix}")
    script = (
        "import sys; sys.modules['lightning_wgants'] = None\n"
        "import numpy as np, onnxruntime, torch\n"
        "for name in ('digits', 'rows'):\n"
        "    z, x = np.load(f'{name}.npz').values()\n"
        "    program = torch.export.load(f'{name}.pt2').module()\n"
        "    session = onnxruntime.InferenceSession(f'{name}.onnx')\n"
        "    for n in (1, 5):\n"
        "        np.testing.assert_allclose(program(torch.tensor(z[:n])), x[:n], atol=1e-4)\n"
        "        np.testing.assert_allclose(session.run(['samples'], {'latents': z[:n]})[0], x[:n], atol=1e-4)"
    )
    run(sys.executable, "-c", script)


def test_evaluate_needs_only_the_checkpoint(wgants, rows):
    result = json.loads(wgants("evaluate", DIGITS, "--json", "--count=300", "--neighbours=near.png"))
    assert (result["extractor"], result["samples"], result["wasserstein_samples"]) == ("classifier", 300, 250)
    data = DigitsDataModule()
    data.follow(load(DIGITS).split_record)
    logits = load_extractor("classifier", data.space, data.train_set.take)([load(DIGITS).sample(300, seed=0)]).logits
    p = logits.double().softmax(1)
    whole = (p * (p / p.mean(0)).log()).sum(1).mean().exp().item()
    assert result["inception_score"] - 1 == pytest.approx(whole - 1, rel=0.15)  # it is the mean of ten splits
    assert result["fid"] > 50
    assert result["wasserstein"] > result["wasserstein_reference"] > 0
    assert Image.open("near.png").size == (482, 62)
    Path("rows.csv").rename("moved.csv")
    assert "rows.csv does not exist" in wgants.fails("evaluate", rows)
    moved = json.loads(wgants("evaluate", "--data.path", "moved.csv", rows, "--json"))
    assert moved["inception_score"] is None
    assert 5 < moved["wasserstein_reference"] < 50


def test_a_generator_that_copies_is_caught():
    data = DigitsDataModule()

    class Copier(torch.nn.Linear):
        def forward(self, z):
            return as_floats(data.train_set[(z[:, 0].abs() * 1e4).long().numpy() % 4000][0])

    result, _ = Yardstick(None, 200, "held_out", "l2").measure(Sampler(Copier(1, 1), (1,), data.space), data)
    assert result["closer_than_held_out"]
    assert result["nearest_train_from_samples"] == 0 < result["nearest_train_from_held_out"]
