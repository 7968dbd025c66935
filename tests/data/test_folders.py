import os
import pickle
import struct
import sys
import zlib

import numpy as np
import png
import pytest
from PIL import Image

from lightning_wgants.datamodules import ImageFolderDataModule
from lightning_wgants.readers import source
from lightning_wgants.readers.folders import read_folder
from lightning_wgants.readers.images import decoding
from lightning_wgants.readers.pages import PageReader
from lightning_wgants.readers.source import as_bytes

COLOUR = (200, 100, 50)


def save(path, image=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image or Image.new("RGB", (40, 30), COLOUR)).save(path, **options)


def test_what_cameras_phones_and_scrapers_leave(tmp_path, capsys):
    import pillow_heif

    pillow_heif.register_heif_opener()
    names = ["a.JPG", "b.png", "犬/c.webp", "犬/deep/d.TIFF", "é e.bmp", "f.gif", "g.HEIC"]
    for name in names:
        save(tmp_path / name)
    save(tmp_path / "cmyk.jpg", Image.new("RGB", (9, 90), COLOUR).convert("CMYK"))
    save(tmp_path / "no_extension", format="JPEG")
    save(tmp_path / "really_png.jpg", format="PNG")
    save(tmp_path / ".thumbnails/hidden.png")
    save(tmp_path / "runs/one/pictures/samples.png")
    (tmp_path / "empty").mkdir()
    (tmp_path / "loop").symlink_to(tmp_path)
    for stray in (".DS_Store", "._a.JPG", "notes.txt", "broken.jpg", "runs/one/config.yaml"):
        (tmp_path / stray).write_text("not an image")
    (tmp_path / "cut.png").write_bytes((tmp_path / "b.png").read_bytes()[:60])
    before = sorted(os.listdir(tmp_path))

    data = ImageFolderDataModule(tmp_path, image_size=(12, 20), batch_size=16)
    data.prepare_data()
    data.setup("fit")
    pixels = data.train_set.source.data
    assert pixels.shape == (10, 3, 12, 20)
    assert np.abs(pixels - np.array(COLOUR)[:, None, None]).max() <= 4
    assert len(next(iter(data.train_dataloader()))[0]) == 16
    message = capsys.readouterr().err
    assert "2 unreadable" in message
    assert message.count("broken.jpg") == message.count("cut.png") == 1
    assert sorted(os.listdir(tmp_path)) == before


@pytest.mark.parametrize(
    ("image", "name", "expected"),
    [
        (Image.fromarray(np.full((8, 8), 257 * 77, np.uint16)), "deep.png", 77),
        (Image.fromarray(np.full((8, 8), 257 * 77, np.uint16)), "deep.tif", 77),
        (Image.fromarray(np.full((8, 8), 0.2, np.float32)), "float.tif", 51),
        (Image.new("LA", (8, 8), (0, 51)), "alpha.png", 204),
        (Image.new("1", (8, 8), 1), "bits.png", 255),
    ],
)
def test_depth_is_scaled_and_alpha_lies_on_white(tmp_path, image, name, expected):
    save(tmp_path / name, image)
    assert (as_bytes(read_folder(tmp_path, (8, 8)).data) == expected).all()


def test_resizing_is_antialiased_and_crops_the_centre(tmp_path):
    stripes = np.zeros((256, 768), np.uint8)
    stripes[::2, 200:568] = 255
    save(tmp_path / "a.png", Image.fromarray(stripes))
    assert np.abs(read_folder(tmp_path, (8, 8), 1).data - 127.5).max() < 4


def test_every_exif_orientation(real_data):
    found = read_folder(real_data / "exif-orientation", (32, 32))
    groups = [[k for k, name in enumerate(found.names) if name.startswith(kind)] for kind in ("Land", "Port")]
    assert sum(map(len, groups)) == len(found.names) >= 16
    for group in groups:
        images = found.data[group].astype(float)
        assert np.abs(images - images[0]).mean(axis=(1, 2, 3)).max() < 4


def test_every_file_of_the_png_suite(real_data):
    """PyPNG is the oracle."""
    files = sorted((real_data / "pngsuite").glob("*.png"))
    assert len(read_folder(real_data / "pngsuite", (32, 32)).names) == len(files) == 161
    for file in files:
        width, height, rows, info = png.Reader(bytes=file.read_bytes()).read()
        raw, top = np.array(list(rows)).reshape(height, width, -1), 2 ** info["bitdepth"] - 1
        if "palette" in info and info["planes"] == 1:
            raw, top = np.array(info["palette"])[raw[..., 0]], 255
        colour, alpha = (raw[..., :-1], raw[..., -1:] / top) if raw.shape[2] in (2, 4) else (raw, 1)
        if "transparent" in info:
            alpha = (raw != info["transparent"]).any(2, keepdims=True)
        with decoding():
            (page,) = (read() for read in PageReader((height, width), 3, (0, 65535)).pages(file.open("rb")))
        actual = (page.pixels if page.span is None else (page.pixels + 1) * 127.5).transpose(1, 2, 0)
        assert np.abs(actual - 255 * (alpha * colour / top + 1 - alpha)).max() <= 2, file.name


def test_the_cache_is_reused_until_the_files_or_the_size_change(tmp_path, monkeypatch):
    save(tmp_path / "cats/a.png")
    save(tmp_path / "dogs/b.png")
    assert read_folder(tmp_path, (8, 8)).labels.tolist() == [0, 1]
    with monkeypatch.context() as patch:
        patch.setattr(PageReader, "pages", None)
        patch.setattr(source, "IN_MEMORY_BYTES", 0)
        mapped = read_folder(tmp_path, (8, 8)).data
        assert mapped[np.array([1])][0, :, 0, 0].tolist() == list(COLOUR)
        assert "array" not in vars(pickle.loads(pickle.dumps(mapped)))
    save(tmp_path / "dogs/b.png", Image.new("RGB", (40, 30)))
    assert not read_folder(tmp_path, (8, 8)).data[1].any()
    assert read_folder(tmp_path, (9, 9)).data.shape == (2, 3, 9, 9)


def test_an_oversized_image_is_refused_from_its_header(tmp_path):
    save(tmp_path / "huge.png")
    data = bytearray((tmp_path / "huge.png").read_bytes())
    data[16:24] = struct.pack(">II", 50_000, 50_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "huge.png").write_bytes(data)
    (tmp_path / "notes.txt").write_text("")
    with pytest.raises(ValueError, match=r"No usable image.*1 \.png, 1 \.txt.*over the limit"):
        read_folder(tmp_path, (8, 8))


def test_heic_is_never_skipped_silently(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    save(tmp_path / "a.png")
    (tmp_path / "b.heic").write_bytes(b"")
    with pytest.raises(ValueError, match=r"b\.heic.*'heic' extra"):
        read_folder(tmp_path, (8, 8))
