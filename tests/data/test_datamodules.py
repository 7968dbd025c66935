import io
import multiprocessing
import os
import pickle
import struct
from pathlib import Path
from urllib.error import URLError

import lmdb
import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

from lightning_wgants import datamodules
from lightning_wgants.datamodules.stream import Stream
from lightning_wgants.readers.lsun import LSUNStore

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("data", "shape", "classes"),
    [
        (datamodules.DigitsDataModule(), (1, 28, 28), 10),
        (datamodules.GaussiansDataModule(), (2,), 8),
        (datamodules.GaussiansDataModule(25), (2,), 25),
    ],
)
def test_built_in_data_has_a_disjoint_labelled_held_out_part(data, shape, classes):
    samples, labels = next(iter(data.val_dataloader()))
    assert samples.shape[1:] == data.sample_shape == shape
    assert len(labels.unique()) == classes
    assert not set(data.train_set.members) & set(data.held_out.members)
    first, second = (next(iter(data.train_dataloader()))[0] for _ in range(2))
    assert len(first) == data.batch_size
    assert not torch.equal(first, second)


def test_the_stream_visits_every_sample_once_before_any_twice():
    stream = Stream(10, 4, seed=1)
    order = np.concatenate([batch for _ in range(5) for batch in stream])
    assert (np.sort(order.reshape(4, 10)) == np.arange(10)).all()
    stream.position = 12
    assert next(iter(stream)).tolist() == order[12:16].tolist()


@pytest.mark.parametrize("name", ["MNIST", "FashionMNIST"])
def test_idx_files_come_through_torchvision(name):
    raw, images = Path("data", name, "raw"), RANDOM.integers(256, size=(6, 28, 28), dtype=np.uint8)
    raw.mkdir(parents=True)
    for part in ("train", "t10k"):
        (raw / f"{part}-images-idx3-ubyte").write_bytes(struct.pack(">4I", 2051, 6, 28, 28) + images.tobytes())
        (raw / f"{part}-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 2049, 6) + bytes(range(6)))
    kind = getattr(datamodules, f"{name}DataModule")
    samples, labels = next(iter(kind("data").val_dataloader()))
    np.testing.assert_array_equal(samples[:, 0], images)
    assert labels.tolist() == list(range(6))
    assert kind("data", image_size=(64, 48)).sample_shape == (1, 64, 48)


def test_cifar_batches_come_through_torchvision(monkeypatch):
    monkeypatch.setattr("torchvision.datasets.cifar.check_integrity", lambda *_: True)
    folder, images = Path("data/cifar-10-batches-py"), RANDOM.integers(256, size=(4, 3072), dtype=np.uint8)
    folder.mkdir(parents=True)
    for name in [*(f"data_batch_{k}" for k in range(1, 6)), "test_batch", "batches.meta"]:
        (folder / name).write_bytes(pickle.dumps({"data": images, "labels": [0, 1, 2, 3], "label_names": "abcd"}))
    data = datamodules.CIFAR10DataModule("data")
    assert len(data.train_set) == 20
    np.testing.assert_array_equal(next(iter(data.val_dataloader()))[0].flatten(1), images)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("MNIST", "train-images-idx3-ubyte.gz.*data/MNIST/raw"),
        ("CIFAR10", "cifar-10-python.tar.gz.*folder data"),
    ],
)
def test_a_failed_download_says_which_files_to_put_where(name, message, monkeypatch):
    def offline(*arguments, **options):
        raise URLError("offline")

    monkeypatch.setattr("torchvision.datasets.utils.download_url", offline)
    with pytest.raises(ValueError, match=message):
        getattr(datamodules, f"{name}DataModule")("data").prepare_data()


def write_lsun(folder, count):
    folder.mkdir(parents=True)
    with lmdb.open(str(folder)) as database, database.begin(write=True) as transaction:
        for k in range(count):
            encoded = io.BytesIO()
            small = Image.fromarray(RANDOM.integers(256, size=(4, 4, 3), dtype=np.uint8))
            small.resize((48, 32), Image.Resampling.BICUBIC).save(encoded, "WEBP" if k % 2 else "JPEG")
            transaction.put(RANDOM.bytes(20).hex().encode(), encoded.getvalue())
    (folder / "lock.mdb").unlink()
    folder.chmod(0o555)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_lsun_matches_torchvision(start, tmp_path, monkeypatch):
    write_lsun(tmp_path / "lsun" / "bedroom_train_lmdb", 14)
    assert len(datamodules.LSUNDataModule("lsun").held_out) >= 2
    monkeypatch.setattr(LSUNStore, "_write_keys", None)  # a second start must not scan
    train = datamodules.LSUNDataModule("lsun", image_size=16).train_set
    context = multiprocessing.get_context(start)
    loader = DataLoader(train, None, sampler=[np.arange(len(train))], num_workers=1, multiprocessing_context=context)
    ours = next(iter(loader))
    assert os.listdir() == ["lsun"]
    assert os.listdir("lsun/bedroom_train_lmdb") == ["data.mdb"]

    steps = [transforms.Resize(16, Image.BICUBIC), transforms.CenterCrop(16), transforms.PILToTensor()]
    oracle = datasets.LSUN("lsun", ["bedroom_train"], transforms.Compose(steps))
    assert (ours.int() - torch.stack([image for image, _ in oracle])[train.members]).abs().max() <= 1


def test_lsuns_few_official_images_are_held_out_only_by_a_run_of_format_1(tmp_path):
    for part, count in (("train", 200), ("val", 3)):
        write_lsun(tmp_path / "lsun" / f"bedroom_{part}_lmdb", count)
    data = datamodules.LSUNDataModule("lsun", image_size=8)
    fresh, sizes = data.split_record, (len(data.train_set), len(data.held_out))
    assert sum(sizes) == 200
    assert sizes[1] > 3
    data.follow({"by_position": None})
    other = {**fresh, "split": {**fresh["split"], "by_content": False}}
    for record, expected in ((data.split_record, (200, 3)), (other, sizes), (fresh, sizes)):
        data.follow(record)
        assert (len(data.train_set), len(data.held_out)) == expected
