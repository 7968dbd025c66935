"""Where classes come from, and the shares in which they are trained on."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lightning_wgants.datamodules import ArrayDataModule, ImageFolderDataModule
from lightning_wgants.datamodules.stream import Stream
from lightning_wgants.errors import InputError
from lightning_wgants.spaces.classes import places

LABELS = np.arange(60) % 3
IMAGES = np.random.default_rng(0).integers(0, 20, (60, 8, 8, 3), "u1") + (80 * LABELS).astype("u1")[:, None, None, None]


def names_by_brightness(data):
    """What the data calls its dark, grey and bright images."""
    data.follow(None, conditional=True)
    images, labels = data.train_set.take(100)
    found = [labels[images.flatten(1)[:, 0] // 80 == k].unique() for k in range(3)]
    return [data.space.classes[label.item()] for label in found]


def write_folder(names):
    for name, image in zip(names, IMAGES, strict=True):
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(f"photos/{name}")
    return ImageFolderDataModule("photos", 8)


@pytest.mark.parametrize(
    ("arrays", "expected"),
    [
        ({"labels": LABELS}, "0 1 2"),
        ({"labels": 5 * LABELS.astype("u1") + 5}, "5 10 15"),
        ({"labels": LABELS[:, None]}, "0 1 2"),
        ({"labels": LABELS.astype(float)}, "0 1 2"),
        ({"y": np.eye(3, dtype="f")[LABELS]}, "0 1 2"),
        ({"labels": np.array(["dog", "cat", "émeu"])[LABELS]}, "dog cat émeu"),
        ({"labels": np.array([b"dog", b"cat", b"emu"])[LABELS]}, "dog cat emu"),
        ({"labels": LABELS + 1, "classes": ["none", "dog", "cat", "emu"]}, "dog cat emu"),
        ({"labels": LABELS, "classes": np.array(["dog", "cat", "emu"], object)}, "0 1 2"),
    ],
)
def test_an_archives_labels(arrays, expected):
    np.savez("set.npz", images=IMAGES, **arrays)
    assert names_by_brightness(ArrayDataModule("set.npz")) == expected.split()


@pytest.mark.parametrize(("shift", "message"), [(1, "runs from 1 to 3, but `classes`"), (-1, "have no class")])
def test_labels_that_have_no_name_are_refused(shift, message):
    np.savez("set.npz", images=IMAGES, labels=LABELS + shift, classes=["dog", "cat", "emu"])
    assert len(ArrayDataModule("set.npz").train_set) > 40
    with pytest.raises(InputError, match=message):
        names_by_brightness(ArrayDataModule("set.npz"))


def test_choosing_columns_keeps_the_labels():
    Path("rows.csv").write_text("a,b,label\n" + "".join(f"{k},{k % 7},{'xyz'[y]}\n" for k, y in enumerate(LABELS)))
    (data := ArrayDataModule("rows.csv", columns=["b", "a"])).follow(None, conditional=True)
    assert (data.space.classes, data.space.shape) == (("x", "y", "z"), (2,))


def test_class_folders():
    data = write_folder(f"{('train', 'test')[k % 2]}/{('dog', 'cat', 'emu')[y]}/{k}.png" for k, y in enumerate(LABELS))
    assert names_by_brightness(data) == ["dog", "cat", "emu"]


def test_stylegans_manifest_beats_its_numbered_folders():
    names = [f"{k // 25:05d}/img{k:08d}.png" for k in range(60)]
    write_folder(names)
    manifest = Path("photos/dataset.json")
    manifest.write_text(
        json.dumps({"labels": [[name, 12 - 2 * int(y)] for name, y in zip(names, LABELS, strict=True)]})
    )
    for path in (
        "photos",
        shutil.make_archive("flat", "zip", "photos"),
        shutil.make_archive("in", "zip", ".", "photos"),
    ):
        assert names_by_brightness(data := ImageFolderDataModule(path, 8)) == ["12", "10", "8"]
        assert data.space.classes == ("8", "10", "12")
    for text, message in (
        ('{"labels": null}', "lists none"),
        ("{", "not of the form"),
        ('{"labels": [["a", [1.5]]]}', "neither"),
    ):
        manifest.write_text(text)
        assert len(ImageFolderDataModule("photos", 8).train_set) > 40
        with pytest.raises(InputError, match=message):
            names_by_brightness(ImageFolderDataModule("photos", 8))


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (["", "", ""], "in no class folders"),
        (["cat/"] * 3, "only one: cat"),
        (["", "a/", "b/"], r"no class, such as \d+.png"),
    ],
)
def test_folders_without_two_whole_classes(folders, message):
    with pytest.raises(InputError, match=message):
        names_by_brightness(write_folder(f"{folders[y]}{k}.png" for k, y in enumerate(LABELS)))


def test_only_a_conditional_run_keeps_the_names():
    assert write_folder(f"patient {y}/{k}.png" for k, y in enumerate(LABELS)).space.classes == ()


def test_a_class_is_never_wholly_held_out():
    np.savez("set.npz", images=IMAGES, labels=np.arange(60))
    data = ArrayDataModule("set.npz")
    assert len(data.held_out) > 1
    data.follow(None, conditional=True)
    assert len(data.space.classes) == len(data.train_set) == 60
    again = ArrayDataModule("set.npz")
    again.follow(data.split_record, data.space)
    assert len(again.train_set) == 60


def test_a_label_is_a_name_before_it_is_a_number():
    assert places(("cat", "0", "dog"), ["dog", "0", "2", "3", "-1"]).tolist() == [2, 1, 2, -1, -1]
    assert places(("01", "02", "03"), ["1", "03", "0"]).tolist() == [0, 2, -1]


def test_shares_follow_the_fourth_root_and_members_take_turns():
    labels = np.repeat([2, 0, 1], [16, 625, 81])
    epoch = np.concatenate(list(Stream(722, 30, 0, labels)))
    assert all(np.bincount(batch) == pytest.approx([15, 9, 6], abs=2) for batch in labels[epoch].reshape(-1, 30))
    views = np.bincount(epoch, minlength=722)
    assert (np.ptp(views[:16]), set(views[16:641]), set(views[641:])) == (1, {0, 1}, {2, 3})
    resumed = Stream(722, 30, 0, labels)
    resumed.position = 90
    assert next(iter(resumed)).tolist() == epoch[90:120].tolist()
