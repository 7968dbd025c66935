import numpy as np
import pytest
import torch
from helpers import only, quiet_trainer
from torch.utils.data import DataLoader, Subset

from lightning_wgants import WGANTS, load
from lightning_wgants.batches import as_pixels
from lightning_wgants.datamodules import ArrayDataModule, GANDataModule
from lightning_wgants.datamodules.samples import Samples
from lightning_wgants.readers.files import read_file
from lightning_wgants.readers.source import Source

PIXELS = np.random.default_rng(0).integers(256, size=(6, 3, 9, 11), dtype=np.uint8)


def read(array, **options):
    np.save("x.npy", array)
    return read_file("x.npy", **options).data[np.arange(len(array))]


@pytest.mark.parametrize(
    ("array", "options"),
    [
        (PIXELS, {}),
        (PIXELS.transpose(0, 2, 3, 1), {}),
        (np.asfortranarray(PIXELS), {}),
        (PIXELS / 255, {}),
        ((PIXELS / 127.5 - 1).astype(">f4"), {}),
        (PIXELS.astype(np.float32), {}),
        (PIXELS.astype(np.int64), {}),
        (PIXELS.astype(np.uint16) * 257, {"value_range": (0, 65535)}),
        (PIXELS[:, 0], {}),
    ],
)
def test_images_in_any_usual_form(array, options):
    expected = PIXELS if array.ndim == 4 else PIXELS[:, :1]
    np.testing.assert_array_equal(as_pixels(torch.from_numpy(read(array, **options))), expected)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((5, 3, 8, 3)), "ambiguous.*layout"),
        (np.zeros((32, 32, 3), np.uint8), "ambiguous.*layout"),
        (PIXELS / 255 - 0.01, "ambiguous.*value_range"),
        (PIXELS / 16, "ambiguous.*value_range"),
        (PIXELS.astype(np.uint16), "uint16.*value_range"),
        (np.array([[0, 1], [np.nan, 2]]), "NaN, first in sample 1"),
        (np.array([["a"]]), "dtype"),
        (np.array([{}]), "pickled"),
        (np.zeros((0, 3)), "no samples"),
    ],
)
def test_doubtful_arrays_are_refused(array, message):
    with pytest.raises(ValueError, match=message):
        read(array)


def test_archives():
    np.savez("one.npz", images=PIXELS, labels=np.array([5, 7, 5, 7, 7, 7]), classes=["a", "b"])
    assert read_file("one.npz").labels.tolist() == [0, 1, 0, 1, 1, 1]
    np.savez("pair.npz", x=PIXELS, y=PIXELS[::-1])
    with pytest.raises(ValueError, match="`key`"):
        read_file("pair.npz")
    np.savez("two.npz", train=PIXELS, test=PIXELS[:2])
    assert len(read_file("two.npz", key="test").data) == 2
    with pytest.raises(ValueError, match="`key`"):
        read_file("two.npz")


@pytest.mark.slow
def test_rows_are_standardised_and_sampled_in_their_own_units():
    random = np.random.default_rng(0)
    np.save("rows.npy", np.c_[1e9 + random.normal(size=400), 1e-3 * random.normal(size=400), np.full(400, 0.1)])
    data = ArrayDataModule("rows.npy", batch_size=64)
    torch.testing.assert_close(data.train_set.take(400)[0].std(0), torch.tensor([1.0, 1, 0]), atol=0.01, rtol=0)
    torch.manual_seed(0)
    trainer = quiet_trainer(max_steps=1500)
    trainer.fit(WGANTS(width=64), datamodule=data)
    trainer.save_checkpoint("rows.ckpt")
    rows = load("rows.ckpt").sample(1000, seed=0).numpy()
    assert abs(rows[:, 0].mean() - 1e9) < 0.3
    np.testing.assert_allclose(rows.std(0)[:2], [1, 1e-3], rtol=0.3)
    assert (rows[:, 2] == 0.1).all()


@pytest.mark.parametrize("names", [("mu", "sigma"), ("m", "s"), ("mu", "sigma", "mu_s", "sigma_s")])
def test_fid_statistics_are_no_samples(names, wgants):
    features = np.random.default_rng(0).normal(size=(50, 6))
    np.savez("stats.npz", **dict(zip(names, [features.mean(0), np.cov(features.T)] * 2, strict=False)))
    assert "FID statistics" in wgants.fails("distance", "stats.npz", "stats.npz")
    np.savez("square.npz", x=features[:6], weights=features[0])
    assert read_file("square.npz").sample_shape == (6,)


@pytest.mark.parametrize("scale", [1, 0.1, 1000])
def test_signals_are_never_taken_for_images(scale):
    signals = scale * np.sin(np.random.default_rng(0).normal(size=(8, 12, 200)))
    for array in (signals, np.abs(signals), signals[:, None], signals.astype(np.int16), signals > 0):
        with pytest.raises(ValueError, match="layout"):
            read(array * 1)
    np.testing.assert_array_equal(read(signals, layout="signals"), signals)
    assert read(PIXELS[:, 0] / 255).shape == (6, 1, 9, 11)


@pytest.mark.parametrize("shape", [(12, 20), (3, 8, 8)])
def test_signals_keep_their_shape_and_values_from_file_to_file(shape, wgants):
    offsets = 100.0 * np.arange(shape[0]).reshape(-1, *[1] * (len(shape) - 1))
    np.save("x.npy", offsets + np.random.default_rng(0).normal(size=(64, *shape)))
    wgants("fit", "--config=array/wgan_ts", "--data.path=x.npy", "--data.layout=signals", "--trainer.max_steps=3")
    wgants("sample", only("runs/*/last.ckpt"), "--out=made.npy")
    made = np.load("made.npy")
    assert made.shape == (64, *shape)
    assert np.abs(made - offsets).max() < 10
    assert len(np.unique(made)) > 1000
    assert only("runs/*/pictures/samples-*.png")
    assert "no images" in wgants.fails("sample", only("runs/*/last.ckpt"), "--out=folder")


TABLE = np.c_[500 + 10 * np.random.default_rng(0).normal(size=64), np.full(64, 7.25), np.arange(64) == 60]


def test_a_constant_column_comes_back_from_any_loader():
    class Own(GANDataModule):
        def read(self):
            return Samples.of(Source(TABLE)).split()

    for data in (Own(), DataLoader(TABLE, 8), DataLoader(TABLE.astype(np.float32), 8)):
        module, trainer = WGANTS(sample_shape=(3,), width=4), quiet_trainer(max_steps=8)
        trainer.fit(module, data)
        trainer.save_checkpoint("x.ckpt")
        rows = load("x.ckpt").sample(20, seed=0)
        assert (rows[:, 1] == 7.25).all()
        assert rows[:, 0].std() > 0
        assert isinstance(data, Own) or rows[:, 2].std() > 0  # it varies only in the last batch


@pytest.mark.parametrize("how", ["load", "ckpt_path", "init_from"])
def test_a_plain_loader_keeps_a_checkpoints_units_and_is_read_in_them(how):
    np.save("x.npy", TABLE)
    first = quiet_trainer(max_steps=2)
    first.fit(WGANTS(width=4), datamodule=ArrayDataModule("x.npy"))
    first.save_checkpoint("x.ckpt")
    module = load("x.ckpt") if how == "load" else WGANTS(width=4, init_from="x.ckpt" if how == "init_from" else None)
    varied = np.c_[TABLE[:, :2], TABLE[:, 0] > 500]
    quiet_trainer(max_steps=5).fit(module, DataLoader(varied, 64), ckpt_path="x.ckpt" if how == "ckpt_path" else None)
    assert module.result.real[:, 0].abs().max() < 4
    assert (module.sample(50)[:, 0] - 500).abs().max() < 50
    assert (module.sample(50)[:, 1] == 7.25).all()


def test_a_datamodules_loader_on_its_own_brings_its_units():
    np.save("x.npy", TABLE)
    module = WGANTS(sample_shape=(3,), width=4)
    quiet_trainer(max_steps=2).fit(module, ArrayDataModule("x.npy").train_dataloader())
    assert (module.sample(50)[:, 0] - 500).abs().max() < 50


def test_a_trained_module_keeps_its_units_with_any_loader_of_other_data():
    np.save("x.npy", TABLE)
    np.save("moved.npy", TABLE + np.array([50, 0, 0]))
    module, moved = WGANTS(width=4), ArrayDataModule("moved.npy")
    quiet_trainer(max_steps=2).fit(module, ArrayDataModule("x.npy"))
    units = module.space.shift
    for loader in (moved.val_dataloader(), DataLoader(Subset(moved.train_set, range(20)), 10)):
        assert 30 < quiet_trainer().validate(module, loader, verbose=False)[0]["held_out/wasserstein"] < 70
    quiet_trainer(max_steps=1).fit(module, DataLoader(Subset(moved.train_set, range(20)), 20))
    assert module.space.shift == units
    assert module.space.decode(module.result.real)[:, 0].mean().item() == pytest.approx(550, abs=10)


def test_bytes_in_rows_keep_their_values():
    module = WGANTS(sample_shape=(2,), width=4)
    quiet_trainer(max_steps=1).fit(module, DataLoader(torch.tensor([[1, 200], [3, 4]], dtype=torch.uint8), 2))
    assert module.result.real.tolist() == [[1, 200], [3, 4]]


def test_an_option_that_no_input_heeds_is_refused(wgants):
    np.save("x.npy", TABLE)
    assert "`columns` is for tables" in wgants.fails("distance", "x.npy", "x.npy", "--columns", "1")
    for option in ("columns=[1]", "value_range=[0,1]"):
        assert " is for " in wgants.fails("fit", "--config=array/wgan_ts", "--data.path=x.npy", f"--data.{option}")
