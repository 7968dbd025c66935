"""The real W&B client, offline."""

import json
from pathlib import Path

import numpy as np
import pytest
import wandb
import yaml
from helpers import only, read

from lightning_wgants import experiments
from lightning_wgants.experiments.dashboard import STEP, workspace

SWEEP = yaml.safe_load(Path(experiments.__file__).with_name("sweep.yaml").read_text())


@pytest.fixture
def runs(monkeypatch):
    """Each finished run's id, config, summary and logged rows."""
    finished, rows, finish, log = [], [], wandb.finish, wandb.Run.log

    def record():
        run = wandb.run
        finished.append({"id": run.id, "config": dict(run.config), "keys": set(dict(run.summary)), "rows": rows[:]})
        rows.clear()
        finish()

    monkeypatch.setattr(wandb, "finish", record)
    monkeypatch.setattr(wandb.Run, "log", lambda self, data: (rows.append(dict(data)), log(self, data)))
    yield finished
    wandb.teardown()


def test_every_panel_is_logged_on_one_axis_and_a_resumed_run_keeps_its_id(wgants, runs):
    common = [
        "--trainer.logger=WandbLogger",
        "--trainer.max_steps=6",
        "--model.critic_steps=2",
        "--scores.count=100",
    ]
    wgants("fit", *common, "--config=gaussians/wgan_ts", "--model.weight_scaling=true")
    wgants("fit", *common)
    digits = only("runs/*digits*/last.ckpt")
    wgants("fit", "--ckpt_path", digits, "--trainer.max_steps=8")

    assert runs[0]["id"] != runs[1]["id"] == runs[2]["id"] == read(digits)["wgants_run"]["wandb_id"]
    assert [{row[STEP] for row in run["rows"]} for run in runs] == [{6}, {6}, {8}]
    assert runs[1]["config"]["model"]["init_args"]["critic_steps"] == 2
    assert len(list(digits.parent.glob("wandb/offline-run-*"))) == 2
    assert {path.name for path in Path().iterdir()} == {"runs"}
    panels = json.loads(wgants("dashboard", "--dry_run"))
    assert list(panels) == ["Distance", "Quality", "Timing", "Samples"]
    keys = {key for section in panels.values() for panel in section.values() for key in panel}
    Path("t.csv").write_text("x,y\n" + "".join(f"{k},{k * k % 97}\n" for k in range(200)))
    table = ["--config=table/wgan_ts", "--data.path=t.csv", "--data.batch_size=16", "--trainer.max_steps=13"]
    wgants("fit", *common, *table)
    np.save("photos.npy", np.random.default_rng(0).integers(256, size=(20, 32, 32, 3), dtype="u1"))
    photos = [
        "--config=array/wgan_ts",
        "--data.path=photos.npy",
        "--data.batch_size=2",
        "--trainer.limit_val_batches=0",
    ]
    wgants("fit", *common, *photos)
    wgants("fit", *common, "--config=gaussians/wgan_ts", "--model.conditional=true")
    assert keys <= set().union(*(run["keys"] for run in runs))


def test_training_images_are_not_uploaded(wgants, runs):
    np.save("images.npy", np.random.default_rng(0).integers(256, size=(20, 16, 16, 3), dtype="u1"))
    options = ["--trainer.logger=WandbLogger", "--trainer.max_steps=1", "--model.width=4"]
    wgants("fit", "--config=array/wgan_ts", "--data.path=images.npy", *options)
    assert only("runs/*/pictures/neighbours-*.png")
    assert {key for key in runs[0]["keys"] if key.startswith("pictures/")} == {"pictures/samples"}


def test_the_workspace_serialises(wgants):
    spec = workspace("team", "project")._to_model().model_dump_json()
    assert all(key in spec for key in (STEP, "quality/fid", "pictures/samples"))
    assert "offline" in wgants.fails("dashboard")


def test_the_sweep_drives_the_command_line(wgants, runs, monkeypatch):
    values = {
        name: rule["values"][0] if "values" in rule else rule["min"] for name, rule in SWEEP["parameters"].items()
    }
    assert (SWEEP["command"][1], SWEEP["project"]) == ("wgants", "lightning-wgants")
    monkeypatch.setenv("WANDB_RUN_ID", "agent123")
    flags = [f"--{name}={value}" for name, value in values.items()]
    wgants(*SWEEP["command"][2:-1], *flags, "--trainer.max_steps=1", "--scores.count=100")
    assert runs[0]["id"] == "agent123"
    assert SWEEP["metric"]["name"] in runs[0]["keys"]
    assert runs[0]["config"]["model"]["init_args"]["penalty_target"] == values["model.penalty_target"]
