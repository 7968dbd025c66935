"""What a run uploads to W&B, through the real W&B client offline."""

from pathlib import Path

import pytest
import wandb
from helpers import only
from lightning.pytorch.loggers import WandbLogger
from wandb.sdk.lib.hashutil import md5_file_b64


@pytest.mark.parametrize("log_model", ["true", "all", "false"])
def test_last_and_best_checkpoints_become_artifacts(log_model, wgants, monkeypatch):
    uploads = []
    log_artifact = wandb.Run.log_artifact

    def record_upload(run, artifact, aliases):
        uploads.append(
            (artifact.metadata["original_filename"], artifact.manifest.entries["model.ckpt"].digest, aliases)
        )
        return log_artifact(run, artifact, aliases=aliases)

    monkeypatch.setattr(wandb.Run, "log_artifact", record_upload)
    for name in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR"):
        monkeypatch.setenv(name, str(Path.cwd()))
    flags = ["--config=gaussians/wgan_ts", "--trainer.max_steps=2", "--scores.count=50", "--held_out.count=50"]
    wgants("fit", *flags, "--trainer.logger=WandbLogger", f"--trainer.logger.log_model={log_model}")
    wandb.teardown()
    expected = [
        (name, md5_file_b64(only(f"runs/*/{name}")), aliases)
        for name, aliases in (("best.ckpt", ["latest", "best"]), ("last.ckpt", ["latest"]))
    ]
    assert uploads[-2:] == ([] if log_model == "false" else expected)
    assert len(uploads) == {"true": 2, "all": 3, "false": 0}[log_model]


@pytest.mark.parametrize(("recipe", "expected_keys"), [("array", []), ("table", ["pictures/samples"])])
def test_plots_of_a_tables_real_rows_are_not_uploaded(recipe, expected_keys, wgants, monkeypatch):
    uploaded_keys = []
    monkeypatch.setattr(WandbLogger, "log_image", lambda logger, key, *_, **__: uploaded_keys.append(key))
    Path("table.csv").write_text("x,y\n" + "".join(f"{index * 7 % 31},{index**2}\n" for index in range(60)))
    flags = [f"--config={recipe}/wgan_ts", "--data.path=table.csv", "--trainer.limit_val_batches=0"]
    wgants("fit", *flags, "--trainer.max_steps=1", "--trainer.logger=WandbLogger")
    wandb.teardown()
    assert uploaded_keys == expected_keys
    assert only("runs/*/pictures/samples-*.png").stat().st_size
