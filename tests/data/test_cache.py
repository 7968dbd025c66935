"""Damaged and stale cache files are rebuilt."""

import io
import os
from pathlib import Path

import lmdb
import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from lightning_wgants.metrics import scorer
from lightning_wgants.metrics.classifier import classifier
from lightning_wgants.metrics.extractors import Extractor
from lightning_wgants.readers.folders import read_folder
from lightning_wgants.readers.lsun import LSUNStore

PIXELS = np.random.default_rng(0).integers(256, size=(12, 8, 8, 3), dtype=np.uint8)
EXPECTED_IMAGES = PIXELS.transpose(0, 3, 1, 2)


def flip_middle_bit(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 64]) + content[middle + 1 :]


CORRUPTIONS = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[:-9],
    "flipped bit": flip_middle_bit,
    "zeroed": lambda content: bytes(len(content)),
}
for_each_corruption = pytest.mark.parametrize("corrupt", CORRUPTIONS.values(), ids=CORRUPTIONS)


@pytest.fixture(autouse=True)
def use_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WGANTS_CACHE", str(tmp_path / "cache"))


def corrupt_cache(corrupt):
    path = max((path for path in Path("cache").rglob("*") if path.is_file()), key=os.path.getsize)
    path.write_bytes(corrupt(path.read_bytes()))


def write_images(pixels):
    Path("images").mkdir(exist_ok=True)
    for index, image in enumerate(pixels):
        Image.fromarray(image).save(f"images/{index:02d}.bmp")
        os.utime(f"images/{index:02d}.bmp", (0, 0))


def compute_real_features(scale=1):
    extractor = Extractor("slow", nn.Identity(), lambda x: (scale * x.flatten(1), x.new_empty(len(x), 0)))
    return scorer.Scorer(extractor, torch.from_numpy(PIXELS).float(), None).real_features.values


@for_each_corruption
def test_corrupt_image_cache_is_rebuilt(corrupt):
    write_images(PIXELS)
    read_folder("images", (8, 8))
    corrupt_cache(corrupt)
    np.testing.assert_array_equal(read_folder("images", (8, 8)).data, EXPECTED_IMAGES)


def test_replacing_images_with_equal_size_and_mtime_invalidates_cache():
    write_images(255 - PIXELS)
    read_folder("images", (8, 8))
    write_images(PIXELS)
    np.testing.assert_array_equal(read_folder("images", (8, 8)).data, EXPECTED_IMAGES)


@for_each_corruption
def test_corrupt_lsun_keys_are_rebuilt(corrupt):
    with lmdb.open("lsun") as database, database.begin(write=True) as transaction:
        for index, image in enumerate(PIXELS):
            encoded = io.BytesIO()
            Image.fromarray(image).save(encoded, "PNG")
            transaction.put(b"%040d" % index, encoded.getvalue())
    LSUNStore(Path("lsun"), (8, 8))
    corrupt_cache(corrupt)
    np.testing.assert_array_equal(LSUNStore(Path("lsun"), (8, 8))[np.arange(len(PIXELS))], EXPECTED_IMAGES)


def test_corrupt_classifier_is_retrained(monkeypatch):
    monkeypatch.setattr("lightning_wgants.metrics.classifier._STEPS", 2)
    images = torch.from_numpy(EXPECTED_IMAGES.copy())
    labels = torch.arange(len(images)) % 2
    expected = classifier(images, labels).state_dict()
    corrupt_cache(flip_middle_bit)
    torch.testing.assert_close(classifier(images, labels).state_dict(), expected, rtol=0, atol=0)


@for_each_corruption
def test_corrupt_features_are_recomputed(corrupt):
    compute_real_features()
    corrupt_cache(corrupt)
    np.testing.assert_array_equal(compute_real_features(), PIXELS.reshape(len(PIXELS), -1))


def test_features_cached_at_another_precision_are_not_reused(monkeypatch):
    monkeypatch.setattr(scorer, "has_bfloat16", lambda device: True, raising=False)
    compute_real_features(scale=2)
    monkeypatch.setattr(scorer, "has_bfloat16", lambda device: False)
    np.testing.assert_array_equal(compute_real_features(), PIXELS.reshape(len(PIXELS), -1))
