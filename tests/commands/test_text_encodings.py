"""Small text inputs, saved as Windows editors and shells save them."""

import csv
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import FORMAT_1, only
from PIL import Image

from lightning_wgants.readers.folders import read_folder

ENCODINGS = {
    "utf-8-sig": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: f"\ufeff{text}".encode("utf-16-le"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "cp1252": lambda text: text.encode("cp1252"),
}
for_each_encoding = pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
ROOT_NAME = "café€"
TRAINER_YAML = f"default_root_dir: {ROOT_NAME}\r\nmax_steps: 7\r\n"


@for_each_encoding
@pytest.mark.parametrize(
    "arguments",
    [["--config", "inline.yaml"], ["--config", "configs/outer.yaml"], ["--trainer", "configs/trainer.yaml"]],
)
def test_config_file_is_decoded(arguments, encode, wgants, capsys):
    Path("configs").mkdir()
    Path("inline.yaml").write_bytes(encode(f"trainer:\r\n  default_root_dir: {ROOT_NAME}\r\n  max_steps: 7\r\n"))
    Path("configs/outer.yaml").write_bytes(encode("# réglages\r\ntrainer: trainer.yaml\r\n"))
    Path("configs/trainer.yaml").write_bytes(encode(TRAINER_YAML))
    with pytest.raises(SystemExit) as exit_info:
        wgants("fit", *arguments, "--print_config")
    assert not exit_info.value.code
    trainer_options = yaml.safe_load(capsys.readouterr().out)["trainer"]
    assert (trainer_options["default_root_dir"], trainer_options["max_steps"]) == (ROOT_NAME, 7)


def test_checkpoint_passed_as_config_points_to_ckpt_path(wgants):
    assert "use --ckpt_path" in wgants.fails("fit", "--config", FORMAT_1 / "digits.ckpt")


@for_each_encoding
def test_dataset_json_is_decoded(encode):
    Path("images").mkdir()
    for name in ("a.png", "é.png"):
        Image.fromarray(np.zeros((8, 8, 3), np.uint8)).save(f"images/{name}")
    Path("images/dataset.json").write_bytes(encode('{"labels": [["a.png", "thé"], ["é.png", "café"]]}'))
    source = read_folder("images", (8, 8))
    assert source.names_of(source.labels) == ["thé", "café"]


def test_resume_keeps_metrics_csv_that_was_saved_with_byte_order_mark(wgants):
    options = ["--trainer.limit_val_batches=0", "--trainer.log_every_n_steps=1"]
    wgants("fit", "--config=gaussians/wgan_ts", "--trainer.max_steps=2", *options)
    path = only("runs/*/metrics.csv")
    path.write_text(path.read_text(), "utf-8-sig")
    wgants("fit", "--ckpt_path", only("runs/*/last.ckpt"), "--trainer.max_steps=3")
    assert [row["step"] for row in csv.DictReader(path.read_text().splitlines())] == ["1", "2", "3"]
