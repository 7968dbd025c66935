"""Deep and multi-page images, large ones, and folders that trip a listing."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import png
import pytest
import tifffile
from helpers import run
from PIL import Image, ImageOps

from lightning_wgants import load, tasks
from lightning_wgants.readers import images
from lightning_wgants.readers.folders import read_folder

LEVELS = np.random.default_rng(0).integers(4096, size=(5, 8, 8, 3), dtype=np.uint16)
LEVELS[0, 0, 0], LEVELS[0, 0, 1] = 0, 4095
GREY = LEVELS[..., 0]


def write(folder, arrays, suffix=".tif", **options):
    Path(folder).mkdir(exist_ok=True)
    for k, array in enumerate(arrays):
        if suffix == ".png":
            png.from_array(array.reshape(len(array), -1), "L;16" if array.ndim == 2 else "RGB;16").save(
                f"{folder}/{k}.png"
            )
        else:
            tifffile.imwrite(f"{folder}/{k}.tif", array, **options)
    return folder


@pytest.mark.parametrize(
    ("arrays", "suffix", "options", "value_range"),
    [
        (GREY, ".png", {}, (0, 4095)),
        (LEVELS, ".png", {}, (0, 4095)),
        (GREY // 4, ".png", {}, (0, 1023)),
        (GREY, ".tif", {"compression": "lzw", "byteorder": ">"}, (0, 4095)),
        (LEVELS, ".tif", {"photometric": "rgb"}, (0, 4095)),
        (GREY.astype(np.int32) * 200, ".tif", {}, (0, 2**20 - 1)),
        (GREY.astype(np.int16) - 1024, ".tif", {}, (-1024, 3071)),
        (GREY * np.float32(0.5), ".tif", {}, (0, 2047.5)),
        (GREY / 2**24, ".tif", {}, (0, 4095 / 2**24)),
        (LEVELS / np.float32(8190), ".tif", {"photometric": "rgb"}, (0, 1)),
    ],
)
def test_every_level_is_kept_under_one_range(arrays, suffix, options, value_range):
    source = read_folder(write("scans", arrays, suffix, **options), (8, 8))
    assert source.value_range == value_range
    expected = 2 * (arrays.reshape(5, 8, 8, -1).transpose(0, 3, 1, 2) * 1.0 - value_range[0]) / np.ptp(value_range) - 1
    np.testing.assert_allclose(source.data, np.broadcast_to(expected, (5, 3, 8, 8)), atol=1e-6)


def test_planes_inversion_orientation_and_8_bit_neighbours():
    Path("scans").mkdir()
    tifffile.imwrite("scans/a.tif", LEVELS[0].transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    tifffile.imwrite("scans/b.tif", GREY[0], photometric="miniswhite")
    tifffile.imwrite("scans/c.tif", GREY[0], extratags=[(274, "H", 1, 6)])
    Image.new("L", (8, 8), 51).save("scans/d.png")
    a, b, c, d = (read_folder("scans", (8, 8)).data + 1) / 2 * 4095
    np.testing.assert_allclose(a, LEVELS[0].transpose(2, 0, 1), atol=0.01)
    np.testing.assert_allclose(b[0], 4095 - GREY[0], atol=0.01)
    np.testing.assert_allclose(c[0], np.rot90(GREY[0], -1), atol=0.01)
    np.testing.assert_allclose(d, 819, atol=0.01)


def test_two_folders_share_one_range(wgants):
    write("bright", GREY, ".png"), write("dim", GREY // 4, ".png")
    result = json.loads(wgants("distance", "bright", "dim", "--image_size=8", "--cost=l1", "--json"))
    assert result["distance"] == pytest.approx(3 * 64 * 2 * (GREY - GREY // 4).mean() / 4095, rel=0.02)


def test_a_range_that_would_leave_no_contrast_is_asked_for():
    hot = GREY // 4
    hot[0, 0, 0] = 65535
    with pytest.raises(ValueError, match=r"no contrast.*value_range"):
        read_folder(write("scans", hot), (8, 8))
    np.testing.assert_allclose(read_folder("scans", (8, 8), 1, (0, 1023)).data[1:, 0], hot[1:] / 511.5 - 1, atol=1e-6)


@pytest.mark.parametrize(("arrays", "outlier"), [(GREY // 4, 65535), (GREY / np.float32(4095), -9999)])
def test_so_is_one_where_every_image_has_hot_pixels_or_fill_values(arrays, outlier):
    arrays = arrays.copy()
    arrays[:, 0] = outlier
    with pytest.raises(ValueError, match="value_range"):
        read_folder(write("scans", arrays), (8, 8))


def test_a_run_keeps_its_range(wgants):
    options = {"data.path": write("scans", GREY), "data.image_size": 8, "model.width": 2, "trainer.max_steps": 1}
    checkpoint = tasks.fit("folder/wgan_ts", options=options).checkpoint
    assert load(checkpoint).space.value_range == (0, 4095)
    tifffile.imwrite("scans/new.tif", GREY[0] * 2)
    resume = ["fit", "--ckpt_path", checkpoint, "--trainer.max_steps=2"]
    assert "`value_range` to [0.0, 4095.0]" in wgants.fails(*resume)
    wgants(*resume, "--data.value_range=[0,4095]")
    assert "1 added" in wgants.stderr


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_every_page_of_a_tiff_is_read_but_no_thumbnail(dtype):
    pages = np.random.default_rng(0).integers(256, size=(11, 8, 8)).astype(dtype)
    Path("stack").mkdir()
    with tifffile.TiffWriter("stack/s.tif") as tiff:
        for page in pages:
            tiff.write(page)
        tiff.write(pages[0, ::2, ::2], subfiletype=1)
    source = read_folder("stack", (8, 8), 1)
    assert source.names == ["s.tif", *(f"s.tif#{k}" for k in range(2, 12))]
    np.testing.assert_allclose(source.data[:, 0], pages if dtype == np.uint8 else pages / 127.5 - 1, atol=1e-6)
    assert len(tasks.select("stack", 5, reading=tasks.Reading(image_size=8))["files"]) == 5


@pytest.mark.parametrize("options", [{"truncate": True}, {"volumetric": True, "tile": (16, 16, 16)}])
def test_a_stack_in_one_page_is_never_cut_to_its_first_image(options):
    with pytest.raises(ValueError, match="many images in one page"):
        read_folder(write("stack", [np.zeros((16, 16, 16), np.uint8)], **options), (8, 8))


def test_waiting_stacks_hold_no_files_open():
    write("stacks", [np.full((6, 8, 8), k, np.uint8) for k in range(60)])
    script = (
        "import resource; from lightning_wgants.readers.folders import read_folder\n"
        "resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40)); print(len(read_folder('stacks', (8, 8)).names))"
    )
    assert run(sys.executable, "-c", script) == "360\n"


def test_opacity_may_have_as_few_bits_as_the_colours():
    opaque = np.concatenate([LEVELS, np.full((5, 8, 8, 1), 4095, np.uint16)], axis=3)
    source = read_folder(write("scans", opaque, photometric="rgb", extrasamples=["unassalpha"]), (8, 8))
    np.testing.assert_allclose(source.data, LEVELS.transpose(0, 3, 1, 2) / 2047.5 - 1, atol=1e-6)


def test_a_bad_page_costs_no_other():
    pages = GREY / np.float32(4095)
    pages[1, 0, 0] = np.nan
    source = read_folder(write("stack", [pages], photometric="minisblack"), (8, 8))
    assert len(source.names) == 4
    assert "0.tif#2 (it holds NaN" in source.notes[0]


def test_links_that_lead_nowhere_are_named_and_skipped():
    write("photos", GREY[:2])
    for link, target in (("self.jpg", "self.jpg"), ("ping", "pong"), ("pong", "ping"), ("gone.png", "absent")):
        os.symlink(target, f"photos/{link}")
    os.mkfifo("photos/pipe.png")
    source = read_folder("photos", (8, 8))
    assert source.names == ["0.tif", "1.tif"]
    assert all(name in source.notes[0] for name in ("self.jpg", "ping", "gone.png"))


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "I;16"])
def test_shrinking_by_strips_changes_little(mode, monkeypatch):
    Path("a").mkdir()
    smooth = Image.fromarray((LEVELS[0] // 16).astype(np.uint8)).resize((403, 301), Image.Resampling.BICUBIC)
    image = Image.fromarray(np.asarray(smooth)[..., 0] * np.uint16(257)) if mode == "I;16" else smooth.convert(mode)
    image.getexif()[274] = 6
    image.save("a/a.png", exif=image.getexif())
    monkeypatch.setattr(images, "LARGE", 1000)
    monkeypatch.setattr(images, "STRIP", 20_000)
    found = read_folder("a", (16, 16), 1).data[0, 0]
    upright = (smooth.getchannel(0) if mode == "I;16" else image.convert("L")).rotate(-90, expand=True)
    expected = np.asarray(ImageOps.fit(upright, (16, 16)), float)
    assert np.abs(((found + 1) * 127.5 if mode == "I;16" else found) - expected).mean() < 2


def test_memory_holds_one_large_image_however_many_threads_there_are():
    Path("large").mkdir()
    Image.new("RGBA", (8000, 8000), (9, 9, 9, 9)).save("large/0.png", compress_level=1)
    for k in (1, 2):
        os.link("large/0.png", f"large/{k}.png")
    script = (
        "import joblib; joblib.cpu_count = lambda: 8\n"
        "import time; from lightning_wgants.readers import pages\n"
        "key = pages.content_key; pages.content_key = lambda x: time.sleep(0.7) or key(x)\n"  # a thread that lags
        "from lightning_wgants.readers.folders import read_folder\n"
        "assert len(read_folder('large', (64, 64)).data) == 3\n"
        "print(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1])"
    )
    assert int(run(sys.executable, "-c", script)) * 1024 < 1.7 * 4 * 8000**2
