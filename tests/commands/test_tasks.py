"""Each command is a Python function with the same result."""

import inspect
import json
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import FORMAT_1, assert_same_state, only, read

from lightning_wgants import evaluate, load, tasks
from lightning_wgants.cli import COMMANDS
from lightning_wgants.datamodules import ArrayDataModule

TABLE = FORMAT_1 / "table.csv"
CONSOLE_OPTIONS = {"help", "json", "check", "dry_run"}  # these only affect stdout or the exit status


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_its_function(command, wgants, capsys):
    """Each option in the command's help is a parameter of the function."""
    parameter_names = set(inspect.signature(getattr(tasks, command)).parameters)
    if "reading" in parameter_names:
        parameter_names |= set(inspect.signature(tasks.Reading).parameters)
    if command == "fit":  # its other options are the keys of `options`
        assert parameter_names >= {"configs", "options", "ckpt_path", "trust"}
        return
    with pytest.raises(SystemExit):
        wgants(command, "--help")
    option_names = set(re.findall(r"^  (?:-h, )?--(\w+)", capsys.readouterr().out, re.MULTILINE))
    assert "help" in option_names
    assert option_names - CONSOLE_OPTIONS <= parameter_names


def test_from_training_to_scores(wgants, capsys):
    wgants("fit", "--config=array/wgan_gp", "--data.path", TABLE, "--trainer.max_steps=2", "--model.betas=[0.5,0.9]")
    options = {"data.path": TABLE, "trainer.max_steps": 2, "model.betas": (0.5, 0.9), "trainer.default_root_dir": "py"}
    run = tasks.fit("array/wgan_gp", options=options)
    samples, scores = tasks.sample(run.checkpoint, count=5), evaluate(run.checkpoint, count=50)
    assert tasks.export(run.module, "x.pt2") == Path("x.pt2")
    assert capsys.readouterr().out == ""

    path = only("runs/*/last.ckpt")
    assert_same_state(read(path)["state_dict"], run.module.state_dict())
    np.testing.assert_array_equal(np.load(wgants("sample", path, "--count=5", "--out=x.npy").strip()), samples)
    assert json.loads(wgants("evaluate", path, "--count=50", "--json")) == scores
    assert evaluate(load(path), ArrayDataModule(TABLE), count=50) == scores | {"step": None}


def test_distance_and_select(wgants):
    reading = tasks.Reading(columns=["y", "x"], standardize=True)
    flags = ["--columns", "y", "x", "--standardize", "--json"]
    result = tasks.distance(TABLE, TABLE, "l1", subsample=9, reading=reading)
    assert json.loads(wgants("distance", TABLE, TABLE, "--cost=l1", "--subsample=9", *flags)) == result
    choice = tasks.select(TABLE, 3, labeled=[1, 5], reading=reading)
    assert json.loads(wgants("select", TABLE, "--budget=3", "--labeled=1,5", *flags)) == choice
    assert not list(Path().iterdir())
