"""Classes, and comparing runs, through the commands."""

import csv
import json
from contextlib import chdir
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import FORMAT_1, quiet_trainer
from PIL import Image

from lightning_wgants import WGANTS, evaluate, load, tasks
from lightning_wgants.datamodules import GaussiansDataModule
from lightning_wgants.metrics.extractors import Extractor

pytestmark = pytest.mark.xdist_group("classes")
NAMES = ["../up", "=1+1", "cat"]
QUICK = ["--extractor=raw", "--count=60"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two seeds by class, on dark, grey and bright images, and two others without classes."""
    labels, random = np.arange(600) % 3, np.random.default_rng(0)
    pixels = random.integers(0, 40, (600, 8, 8), "u1") + (100 * labels).astype("u1")[:, None, None]
    with chdir(tmp_path_factory.mktemp("runs")):
        np.savez("set.npz", images=pixels, labels=labels, classes=NAMES)
        options = {"data.path": "set.npz", "trainer.max_steps": 400, "model.width": 8, "model.augment": False}
        return [
            tasks.fit("array/wgan_ts", options={**options, "model.conditional": k < 2, "seed_everything": k}).checkpoint
            for k in range(4)
        ]


def classes_of(pixels):
    return (np.reshape(pixels, (len(pixels), -1)).mean(1) / 100 - 0.2).round().astype(int).tolist()


def test_a_label_is_a_name_or_a_number(wgants, runs):
    for name, label in (("a.npy", "cat"), ("b.npy", 2)):
        wgants("sample", runs[0], "--label", label, "--count=20", "--out", name)
    assert classes_of(np.load("a.npy")) == [2] * 20
    assert np.array_equal(np.load("a.npy"), np.load("b.npy"))
    assert np.array_equal(np.load("a.npy"), tasks.sample(runs[0], count=20, label="cat"))
    assert "'cow'. The classes are ../up, =1+1, cat." in wgants.fails("sample", runs[0], "--label=cow")
    assert "--model.conditional" in wgants.fails("sample", runs[2], "--label=cat")


def test_with_no_label_all_classes_are_drawn(wgants, runs):
    for out in ("grid.png", "made", "made.npz", "moving.gif"):
        wgants("sample", runs[0], "--count=14", "--out", out, "--batch_size=4")
    for picture in (Image.open("grid.png"), Image.open("moving.gif")):
        assert picture.size == (52, 32)
        cells = np.array(picture.convert("L"))[2:, 2:].reshape(3, 10, 5, 10)[:, :8, :4, :8].swapaxes(1, 2)
        assert [classes_of(row) for row in cells] == [[k] * 4 for k in range(3)]
    found = {
        folder.name: set(classes_of([Image.open(x) for x in folder.iterdir()])) for folder in Path("made").iterdir()
    }
    assert found == {"_._up": {0}, "=1+1": {1}, "cat": {2}}
    with np.load("made.npz") as archive:
        assert (classes_of(archive["images"]), archive["classes"].tolist()) == (archive["labels"].tolist(), NAMES)
    Path("made/cat/mine.txt").touch()
    wgants("sample", runs[0], "--count=14", "--out=made", "--force")
    assert len(list(Path("made/cat").iterdir())) == 5
    wgants("sample", runs[0], "--count=3", "--out=cats", "--label=cat")
    assert classes_of([Image.open(x) for x in Path("cats").iterdir()]) == [2] * 3


def test_exports_take_labels(wgants, runs):
    for arguments in (["--out=all.pt2"], ["--out=all.onnx"], ["--out=cat.pt2", "--label=cat"]):
        wgants("export", runs[0], *arguments)
    latents, labels = torch.randn(5, 64), torch.tensor([2, 0, 1, 1, 2])
    expected = load(runs[0])(latents, labels)
    torch.testing.assert_close(torch.export.load("all.pt2").module()(latents, labels), expected)
    torch.testing.assert_close(torch.export.load("cat.pt2").module()(latents[::4]), expected[::4])
    (made,) = onnxruntime.InferenceSession("all.onnx").run(None, {"latents": latents.numpy(), "labels": labels.numpy()})
    np.testing.assert_allclose(made, expected, atol=1e-4)


def test_scores_come_for_each_class(wgants, runs):
    result = json.loads(wgants("evaluate", runs[0], *QUICK, "--json", "--out=one.json"))
    assert [part["recognised"] for part in result["classes"].values()] == [1, 1, 1]
    assert sum(part["real_samples"] for part in result["classes"].values()) == result["real_samples"]
    assert json.loads(Path("one.json").read_text()) == result
    assert [line.split()[0] for line in wgants("evaluate", runs[0], *QUICK).splitlines()[-4:]] == ["class", *NAMES]


def test_seeds_share_a_row_and_real_features_are_computed_once(wgants, runs, monkeypatch):
    calls, call = [], Extractor.__call__
    monkeypatch.setattr(Extractor, "__call__", lambda *arguments: calls.append(1) or call(*arguments))
    table = evaluate(runs, extractor="raw", count=60)
    assert len(calls) == 2 + len(runs)  # the second is for the training samples that help to recognise classes
    alone = [evaluate(run, extractor="raw", count=60)["fid"] for run in runs]
    assert [run["fid"] for run in table["runs"]] == alone
    first, second = table["rows"]
    assert (first["name"], first["seeds"], second["seeds"]) == ("WGANTS conditional=True", [0, 1], [2, 3])
    assert (first["mean"]["fid"], first["deviation"]["fid"]) == pytest.approx(
        (np.mean(alone[:2]), np.std(alone[:2], ddof=1))
    )
    assert json.loads(wgants("evaluate", *runs, *QUICK, "--json")) == table
    lines = wgants("evaluate", *runs[:2], "--out=scores.csv", runs[0], *QUICK).splitlines()
    assert "±" in lines[-2]
    assert "±" not in lines[-1]
    with Path("scores.csv").open() as file:
        assert [float(row["fid"]) for row in csv.DictReader(file)] == [first["mean"]["fid"], alone[0]]
    assert "already exists" in wgants.fails("evaluate", *runs, "--out=scores.csv")
    assert "digits.ckpt cannot be scored" in wgants.fails("evaluate", runs[0], FORMAT_1 / "digits.ckpt")


def test_only_runs_of_the_same_batch_and_length_share_a_row():
    modules, timed = [], {"max_time": {"seconds": 1}, "max_steps": -1, "max_epochs": -1}
    for seed, (size, limits) in enumerate([(16, {}), (16, {}), (32, {}), (16, timed), (16, timed)]):
        torch.manual_seed(seed)
        modules.append(WGANTS())
        quiet_trainer(**{"max_steps": 2, **limits}).fit(modules[-1], GaussiansDataModule(batch_size=size))
    table = evaluate(modules, GaussiansDataModule(), count=50)
    assert [row["seeds"] for row in table["rows"]] == [[0, 1], [2], [3, 4]]


def test_a_table_holds_out_only_what_every_run_did():
    options = {"trainer.max_steps": 1, "trainer.limit_val_batches": 0}
    old, new = FORMAT_1 / "digits.ckpt", tasks.fit("digits/wgan_ts", options=options).checkpoint
    alone = [evaluate(run, extractor="raw", count=600)["real_samples"] for run in (old, new)]
    assert 20 < evaluate([old, new], extractor="raw", count=600)["real_samples"] < min(alone) / 4
