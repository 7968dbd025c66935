"""No command destroys a user's file."""

import os
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from helpers import FORMAT_1, only, quiet_trainer, read
from lightning.pytorch.loggers import CSVLogger
from PIL import Image

from lightning_wgants import WGANTS, load, tasks
from lightning_wgants.datamodules import GaussiansDataModule
from lightning_wgants.outputs import Output, claim
from lightning_wgants.tasks import sample_files

DIGITS = FORMAT_1 / "digits.ckpt"
WRITERS = [
    (["sample", DIGITS, "--out"], "mine.npy"),
    (["sample", DIGITS, "--out"], "mine.png"),
    (["sample", DIGITS, "--count=1", "--out"], "mine.gif"),
    (["export", DIGITS, "--out"], "mine.pt2"),
    (["evaluate", DIGITS, "--count=20", "--neighbours"], "mine.png"),
    (["select", FORMAT_1 / "photos", "--budget=2", "--sheet"], "mine.png"),
    (["select", FORMAT_1 / "table.csv", "--budget=2", "--out"], "mine.csv"),
]
TOY = ["fit", "--config=gaussians/wgan_ts", "--model.width=4", "--trainer.limit_val_batches=0"]


@pytest.mark.parametrize(("command", "name"), WRITERS)
def test_a_named_file_is_replaced_only_by_force(command, name, wgants):
    Path(name).write_text("precious")
    assert "--force" in wgants.fails(*command, name)
    assert "--force" in wgants.fails(command[0], "an input that is never opened", *command[2:], name)
    assert (Path(name).read_text(), os.listdir()) == ("precious", [name])
    wgants(*command, name, "--force")
    assert Path(name).read_bytes() != b"precious"
    assert os.listdir() == [name]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["sample", "last.ckpt"], "samples{}.png"),
        (["export", "last.ckpt"], "generator{}.pt2"),
        (["evaluate", "last.ckpt", "--count=20"], "last-neighbours{}.png"),
        (["select", FORMAT_1 / "photos", "--budget=2"], "selected{}.png"),
    ],
)
def test_a_default_name_gets_a_fresh_number(command, name, wgants):
    shutil.copy(DIGITS, "last.ckpt")
    for taken in ("", "-2"):
        Path(name.format(taken)).write_text("precious")
    assert name.format("-3") in wgants(*command, "--force") + wgants.stderr
    assert [Path(name.format(k)).read_bytes() == b"precious" for k in ("", "-2", "-3")] == [True, True, False]


def test_not_even_force_replaces_an_input_or_a_device(wgants):
    shutil.copy(FORMAT_1 / "table.csv", "pool.csv")
    Path("round.csv").write_text("index,label\n3,cat\n")
    os.link("round.csv", "alias.csv")
    os.mkfifo("pipe.csv")
    select = ["select", "pool.csv", "--budget=1", "--labeled=round.csv", "--force"]
    for name in ("pool.csv", "round.csv", "alias.csv"):
        assert "also an input" in wgants.fails(*select, f"--out={name}")
    assert "not a regular file" in wgants.fails(*select, "--out=pipe.csv")
    assert "cannot both" in wgants.fails(*select, "--out=x", "--sheet=x")
    assert "not a writable folder" in wgants.fails(*select, "--out=pool.csv/x.csv")


def test_a_folder_of_samples_appears_whole_and_spares_other_files(wgants, monkeypatch):
    Path("empty").mkdir()
    wgants("sample", DIGITS, "--count=3", "--out=empty")
    Path("empty/notes.txt").write_text("precious")
    first = Path("empty/000000.png").read_bytes()
    wgants("sample", DIGITS, "--count=2", "--seed=1", "--out=empty", "--force")
    assert "2 file(s) from before" in wgants.stderr
    assert sorted(os.listdir("empty")) == ["000000.png", "000001.png", "000002.png", "notes.txt"]
    assert Path("empty/000000.png").read_bytes() != first

    monkeypatch.setattr(sample_files, "to_image", Mock(side_effect=[Image.new("L", (2, 2)), OSError("disk full")]))
    wgants.fails("sample", DIGITS, "--out=new")
    assert os.listdir() == ["empty"]


def test_a_file_that_appears_during_the_work_is_kept_and_so_is_the_result():
    output = claim("result.txt")
    with output.file() as partial:
        partial.write_text("ours")
        Path("result.txt").write_text("theirs")
    assert (Path("result.txt").read_text(), output.path.read_text()) == ("theirs", "ours")
    with pytest.raises(ZeroDivisionError), Output(Path("result.txt"), force=True).file() as partial:
        partial.write_text("half")
        _ = 1 / 0
    assert Path("result.txt").read_text() == "theirs"


def test_python_replaces_only_by_force_too():
    module = load(DIGITS)
    Path("mine.pt2").write_text("precious")
    for write in (module.export, lambda path, **options: tasks.export(module, path, **options)):
        with pytest.raises(ValueError, match="force=True"):
            write("mine.pt2")
    module.export("mine.pt2", force=True)
    assert Path("mine.pt2").stat().st_size > 1000


def test_reproduce_carries_on_in_its_own_folder_alone(wgants):
    Path("mine/tiny").mkdir(parents=True)
    Path("mine/tiny/parallel-lines.md").write_text("precious")
    command = ["reproduce", "parallel-lines", "--size=tiny"]
    assert "--force" in wgants.fails(*command, "--out=mine")
    assert Path("mine/tiny/parallel-lines.md").read_text() == "precious"
    assert wgants(*command) == wgants(*command)


def test_resuming_a_copied_checkpoint_spares_what_lies_beside_it(wgants):
    wgants(*TOY, "--trainer.max_steps=3")
    wgants(*TOY, "--trainer.max_steps=1", "--trainer.default_root_dir=others")
    other = only("others/*")
    Path("project").mkdir()
    Path("project/config.yaml").write_text("precious")
    for folder in ("project", other):
        shutil.copy(only("runs/*/last.ckpt"), f"{folder}/copy.ckpt")
    for folder in ("project", other):
        wgants("fit", f"--ckpt_path={folder}/copy.ckpt", "--trainer.max_steps=4")
    assert Path("project/config.yaml").read_text() == "precious"
    assert read(other / "last.ckpt")["global_step"] == 1


def test_a_new_run_in_a_loggers_fixed_folder_keeps_the_earlier_checkpoint():
    for steps in (2, 1):
        trainer = quiet_trainer(max_steps=steps, logger=CSVLogger(".", "logs", "fixed"), enable_checkpointing=True)
        trainer.fit(WGANTS(width=4), datamodule=GaussiansDataModule())
    assert [read(f"logs/fixed/{name}.ckpt")["global_step"] for name in ("last", "last-2")] == [1, 2]


@pytest.mark.parametrize(
    "command",
    [
        ["fit", "--trainer.default_root_dir=s3://bucket/runs"],
        ["fit", "--ckpt_path=gs://bucket/last.ckpt"],
        ["fit", "--config=mnist/wgan_ts", "--data.path=s3://bucket/data"],
        ["sample", DIGITS, "--out=s3://bucket/x.npy"],
        ["reproduce", "parallel-lines", "--out=s3://bucket"],
        ["distance", "s3://bucket/a", "b"],
    ],
)
def test_a_url_never_becomes_a_local_folder(command, wgants):
    assert "is a URL" in wgants.fails(*command)
    assert not os.listdir()


def test_a_tilde_is_the_home_folder(wgants, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    wgants("sample", DIGITS, "--out=~/x.npy")
    assert len(np.load("home/x.npy")) == 64
