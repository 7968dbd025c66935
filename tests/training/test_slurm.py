"""SLURM's environment variables and a stand-in for scontrol, with real processes and signals."""

import os
import signal
import time
from pathlib import Path

import pytest
from helpers import WGANTS_COMMAND, assert_same_state, free_port, launched, only, quiet_trainer, read
from lightning import Callback

from lightning_wgants import WGANTS
from lightning_wgants.datamodules import GaussiansDataModule

JOB = {"SLURM_JOB_ID": "7", "SLURM_JOB_NAME": "job", "SLURM_NODEID": "0", "SLURM_NODELIST": "127.0.0.1"}


class StaggeredSignal(Callback):
    """In the first start of the job, each rank gets SIGUSR1 in step 4, one second after the previous rank."""

    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step == 3 and os.environ.get("SEND_SIGNAL"):
            time.sleep(trainer.global_rank)
            os.kill(os.getpid(), signal.SIGUSR1)


def run_job(root, expected_status, **environment):
    command = [*WGANTS_COMMAND, "fit", "--config=gaussians/wgan_ts", "--trainer.accelerator=cpu", "--trainer.devices=2"]
    command += ["--trainer.max_steps=8", "--trainer.limit_val_batches=0", f"--trainer.default_root_dir={root}"]
    command += ["--trainer.callbacks=test_slurm.StaggeredSignal"]
    environment |= JOB | {"SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": "2", "MASTER_PORT": free_port()}
    environment["PATH"] = f"{Path.cwd()}:{os.environ['PATH']}"
    with (
        launched(*command, SLURM_PROCID="0", SLURM_LOCALID="0", **environment) as first,
        launched(*command, SLURM_PROCID="1", SLURM_LOCALID="1", **environment) as second,
    ):
        assert (first.wait(200), second.wait(60)) == (expected_status, expected_status)
    return read(only(f"{root}/slurm-7-*/last.ckpt"))


def test_ranks_that_get_the_requeue_signal_at_different_times_save_and_resume_exactly():
    Path("scontrol").write_text('#!/bin/sh\necho "$@" >> requeued\n')
    Path("scontrol").chmod(0o755)
    assert run_job("runs", 128 + signal.SIGUSR1, SEND_SIGNAL="1")["global_step"] == 4
    assert Path("requeued").read_text() == "requeue 7\n"
    resumed = run_job("runs", 0, SLURM_RESTART_COUNT="1")
    assert_same_state(resumed["state_dict"], run_job("uninterrupted", 0)["state_dict"])


@pytest.mark.parametrize(
    ("variables", "devices"),
    [
        ({"SLURM_NTASKS": "1"}, 4),
        ({"SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": "2"}, 4),
        ({"SLURM_NTASKS": "4", "SLURM_NTASKS_PER_NODE": "4"}, 1),
        ({"SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": "1", "SLURM_NNODES": "2"}, 2),
    ],
)
def test_a_task_count_that_differs_from_the_devices_is_refused(variables, devices, wgants, monkeypatch):
    for name, value in {**JOB, "SLURM_PROCID": "0", "SLURM_LOCALID": "0", **variables}.items():
        monkeypatch.setenv(name, value)
    message = wgants.fails("fit", "--config=gaussians/wgan_ts", f"--trainer.devices={devices}")
    assert f"--ntasks={variables['SLURM_NTASKS']}" in message and f"--ntasks-per-node={devices}" in message
    if devices > 1:
        with pytest.raises(ValueError, match="--ntasks-per-node"):  # Lightning's launcher checks that option first
            quiet_trainer(max_steps=1, devices=devices, strategy="ddp").fit(WGANTS(), GaussiansDataModule())


@pytest.mark.parametrize(("strategy", "expected"), [("auto", "fork"), ("ddp", "spawn")])
def test_loader_workers_are_not_forked_under_ddp(strategy, expected):
    data = GaussiansDataModule()
    data.num_workers = 1
    data.setup()
    data.trainer = quiet_trainer(devices=1, strategy=strategy)
    assert data.train_dataloader().multiprocessing_context.get_start_method() == expected
