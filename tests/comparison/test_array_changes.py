"""Changes of duplicate rate, tail and channel in arrays and image sets."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import WGANTS_COMMAND
from PIL import Image

from lightning_wgants import compare
from lightning_wgants.comparison import array_encoding, duplicates, verdict
from lightning_wgants.comparison.blocks import BlockSummary
from lightning_wgants.tasks import Reading

SENTINEL = 99_999_999
SIGNALS = Reading(layout="signals")
PIXELS = Reading(extractor="pixels")


def draw_normal_pair(*shape):
    return np.random.default_rng(0).normal(size=(2, *shape))


def draw_image_pair(*shape):
    return np.random.default_rng(0).integers(256, size=(2, *shape), dtype=np.uint8)


def save_images(directory, images):
    Path(directory).mkdir()
    for index, image in enumerate(images):
        Image.fromarray(image).save(f"{directory}/{index}.png")


@pytest.mark.parametrize("distinct_count", [10, 100, 130])
@pytest.mark.parametrize("form", ["array", "table", "images"])
def test_duplicate_rate_is_a_difference(form, distinct_count):
    a, b = draw_image_pair(200, 8, 8) if form == "images" else draw_normal_pair(200, 5)
    b = b[np.arange(200) % distinct_count]
    result = compare(*map(pd.DataFrame, (a, b))) if form == "table" else compare(a, b)
    assert result.different
    assert (result.duplicates.a, result.duplicates.b) == pytest.approx((0, 1 - distinct_count / 200))


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_duplicate_rate_is_measured_before_subsampling(monkeypatch, form):
    monkeypatch.setattr(verdict, "MAX_ROWS", 100)
    a, b = draw_normal_pair(3000, 2)
    result = compare(form(a), form(b[:1500].repeat(2, 0)))
    assert (result.tested, result.duplicates.b) == ((100, 100), 0.5)
    assert result.not_tested["(samples)"].startswith("2,900 of 3,000 in a")


def test_duplicate_rate_of_one_column_is_a_difference():
    a, b = draw_normal_pair(300, 3)
    b[:, 1] = b[:100, 1].repeat(3)
    assert compare(a, b).columns[1].b == pytest.approx(2 / 3)


@pytest.mark.parametrize(("size_a", "size_b"), [(10, 10), (200, 200), (3000, 60)])
@pytest.mark.parametrize("process", ["discrete", "copied", "a tenth repeated"])
def test_duplicate_test_uses_a_tenth_of_the_level(process, size_a, size_b):
    random = np.random.default_rng(0)
    rejection_count = 0
    for _ in range(300):
        if process == "copied":
            a, b = (random.random(size).repeat(random.geometric(0.4, size))[:size] for size in (size_a, size_b))
        else:
            a, b = (random.integers(size_a, size=size) for size in (size_a, size_b))
        if process == "a tenth repeated":
            b[: size_b // 10] = b[-size_b // 10 :]
        change = duplicates.compare_duplicate_rates(duplicates.count_keys(a, b))
        rejection_count += bool(change and change.p_value <= 0.05)
    assert rejection_count <= 5


@pytest.mark.parametrize("value", [SENTINEL, -999, 0, np.inf, np.nan])
@pytest.mark.parametrize("width", [1, 8])
def test_sentinel_in_one_percent_is_a_difference(value, width):
    a, b = np.exp(draw_normal_pair(1000, width) / 4)
    b[:10, 0] = value
    change = compare(a, b).columns[0]
    assert (change.a, change.b) == pytest.approx((0, 0.01))
    a[:10, 0] = value
    assert not compare(a, b).different


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", [".npy", ".csv"])
def test_infinite_values_are_reported_and_plotted(wgants, suffix):
    a, b = draw_normal_pair(100, 2)
    b[:20, 1] = np.inf
    for name, rows in (("a", a), ("b", b)):
        np.save(name, rows)
        pd.DataFrame(rows, columns=["0", "1"] if suffix == ".npy" else ["x", "y"]).to_csv(f"{name}.csv", index=False)
    result = json.loads(wgants("distance", f"a{suffix}", f"b{suffix}", "--json", "--standardize", "--plot=where.png"))
    (change,) = result["columns"].values()
    assert (change["a"], change["b"], result["distance"]) == (0, 0.2, None)
    assert "inf" in change["what"]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_integers_above_float_precision_are_different(dtype):
    a = np.full((30, 2), 2**60 + 7, dtype)
    np.save("b.npy", a + np.array([0, 1], dtype))
    result = compare(a, "b.npy")
    assert (list(result.columns), result.distance) == ([1], None)
    assert compare(pd.DataFrame(a), "b.npy").different
    assert not compare(a, a.astype(float)).different


@pytest.mark.parametrize("shapes", [((3,), (2,)), ((8, 8, 4), (8, 8, 3))])
def test_sample_shape_is_a_difference(shapes):
    result = compare(*(np.zeros((5, *shape), np.uint8) for shape in shapes))
    assert (result.different, result.columns["(samples)"].what, result.distance) == (True, "shape", None)


@pytest.mark.parametrize(
    ("shape", "muted"),
    [
        ((600, 2), np.s_[:, :, 1]),
        ((1200,), np.s_[:, 1::2]),
        ((2, 600), np.s_[:, 1, 301:316]),
    ],
)
def test_muted_part_of_a_long_signal_is_a_difference(monkeypatch, shape, muted):
    monkeypatch.setattr(array_encoding, "MAX_COLUMNS", 1000)
    a, b = draw_normal_pair(20, *shape).astype(np.float32)
    b[muted] = 0
    result = compare(a, b, reading=SIGNALS)
    assert result.different
    assert "(values)" in result.not_tested


def test_sentinel_at_a_varying_index_is_a_difference():
    a, b = draw_normal_pair(60, 300, 2)
    b[np.arange(15), 20 * np.arange(15), 0] = SENTINEL
    assert "sample maximum" in compare(a, b, reading=SIGNALS).columns


def test_block_statistics_match_numpy():
    samples = draw_normal_pair(3, 40, 2)[0]
    means, stds, values = np.split(BlockSummary.from_shape((40, 2), 60, seed=0).summarize(samples), 3, axis=1)
    blocks = samples.reshape(3, 10, 4, 2)
    np.testing.assert_allclose(means, blocks.mean(2).reshape(3, -1))
    np.testing.assert_allclose(stds, blocks.std(2).reshape(3, -1))
    assert (values.reshape(3, 10, 1, 2) == blocks).any(2).all()


def test_stuck_pixel_is_a_difference():
    a, b = draw_image_pair(40, 32, 32, 4)
    assert not compare(a, b).different
    b[:, 20, 30, 3] = 0
    assert list(compare(a, b).columns) == ["pixel [3, 20, 30]"]


def test_change_below_8_bit_precision_is_a_difference():
    a, b = draw_image_pair(30, 8, 8).astype(np.uint16) // 8
    assert compare(a, 3 * b, reading=Reading(value_range=(0, 65535))).different


def test_alpha_channel_of_files_is_tested():
    a, b = draw_image_pair(20, 16, 16, 4)
    for images, alpha in ((a, 255), (b, 0)):
        images[..., 3] = 255
        images[:, :4] = (255, 255, 255, alpha)  # both look white on a white background
    save_images("a", a)
    save_images("b", b)
    change = compare("a", "b", reading=Reading(extractor="pixels", image_size=16)).columns["opacity"]
    assert (change.a, change.b) == pytest.approx((1, 0.75))


def test_color_files_differ_from_a_grey_array():
    images = draw_image_pair(20, 16, 16, 3)[0]
    save_images("color", images)
    grey = np.stack([Image.fromarray(image).convert("L") for image in images])
    save_images("grey", grey)
    assert compare("color", grey).different
    assert not compare("grey", grey).different


def test_unreadable_files_are_a_difference():
    images = draw_image_pair(30, 8, 8)[0]
    save_images("a", images)
    save_images("b", images)
    for index in range(15):
        Path(f"b/damaged{index}.png").write_bytes(b"")
    result = compare("a", "b", reading=PIXELS)
    assert (result.columns["files"].a, result.columns["files"].b) == pytest.approx((0, 1 / 3))
    assert "damaged0.png" in result.not_tested["(files)"]


def test_missing_weights_raise_an_error_that_names_the_offline_option(monkeypatch, tmp_path):
    for name in ("HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    np.save("a.npy", draw_image_pair(5, 16, 16, 3)[0])
    command = [*WGANTS_COMMAND, "distance", "a.npy", "a.npy", "--json"]
    default = subprocess.run(command, capture_output=True, text=True)
    assert default.returncode == 2
    assert "--extractor pixels" in default.stderr
    assert json.loads(subprocess.check_output([*command, "--extractor=pixels"]))["space"] == "pixels"
