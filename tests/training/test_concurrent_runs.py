"""Runs that could write to the same directory. None may overwrite another's result."""

import shutil
from pathlib import Path

import pytest
from helpers import WGANTS_COMMAND, AfterBatch, launched, only, quiet_trainer, read, run, wait_until
from lightning.pytorch.loggers import CSVLogger

from lightning_wgants import WGANTS, checkpoints, tasks
from lightning_wgants.datamodules import GaussiansDataModule
from lightning_wgants.tasks.fitting import builder

OPTIONS = {"trainer.max_steps": 2, "trainer.limit_val_batches": 0, "model.width": 4, "trainer.accelerator": "cpu"}


def get_saved_steps(pattern="runs/*/last.ckpt"):
    return sorted(read(path)["global_step"] for path in Path().glob(pattern))


def resume_run(checkpoint_path, max_steps):
    return tasks.fit(ckpt_path=checkpoint_path, options={"trainer.max_steps": max_steps})


def fit_in_fixed_directory(max_steps, callbacks=(), ckpt_path=None):
    logger = CSVLogger(".", "logs", "fixed")
    trainer = quiet_trainer(max_steps=max_steps, logger=logger, enable_checkpointing=True, callbacks=list(callbacks))
    trainer.fit(WGANTS(width=4), datamodule=GaussiansDataModule(), ckpt_path=ckpt_path)


def launch_blocked_resume(checkpoint_path, *options):
    resume = ["fit", f"--ckpt_path={checkpoint_path}", "--trainer.max_steps=4"]
    return launched(*WGANTS_COMMAND, *resume, "--trainer.callbacks=faults.BlockAtStart", *options)


@pytest.mark.parametrize("strategy", ["ddp", "ddp_spawn"])
def test_concurrent_resumes_keep_both_results(strategy):
    first = tasks.fit("gaussians/wgan_ts", options=OPTIONS)
    with launch_blocked_resume(first.checkpoint, "--trainer.devices=2", f"--trainer.strategy={strategy}") as process:
        wait_until(Path("blocked").exists, process)
        second = resume_run(first.checkpoint, 6)
        Path("unblock").touch()
        assert process.wait(120) == 0
    assert [read(result.checkpoint)["global_step"] for result in (first, second)] == [4, 6]
    assert get_saved_steps() == [4, 6]
    assert not list(Path("runs").rglob(".*"))


def test_killed_run_releases_lock_although_its_worker_survives():
    first = tasks.fit("gaussians/wgan_ts", options=OPTIONS)
    Path("workers.py").write_text(
        "import multiprocessing, time, faults\n"
        "class Block(faults.BlockAtStart):\n"
        "    def on_fit_start(self, *_):\n"
        "        multiprocessing.get_context('fork').Process(target=time.sleep, args=(200,)).start()\n"
    )
    with launch_blocked_resume(first.checkpoint, "--trainer.callbacks=workers.Block") as process:
        wait_until(Path("blocked").exists, process)
        process.kill()
        process.wait()
        assert resume_run(first.checkpoint, 6).folder == first.folder


def test_resume_that_finishes_during_startup_of_another_is_kept(monkeypatch):
    first = tasks.fit("gaussians/wgan_ts", options=OPTIONS)
    instantiate_classes = builder.FitCLI.instantiate_classes

    def finish_other_run_first(cli):
        monkeypatch.setattr(builder.FitCLI, "instantiate_classes", instantiate_classes)
        resume_run(first.checkpoint, 4)
        instantiate_classes(cli)

    monkeypatch.setattr(builder.FitCLI, "instantiate_classes", finish_other_run_first)
    options = {"trainer.max_steps": 6, "trainer.log_every_n_steps": 1}
    second = tasks.fit(ckpt_path=first.checkpoint, options=options)
    assert get_saved_steps() == [4, 6]
    logged_steps = [line.split(",")[0] for line in (second.folder / "metrics.csv").read_text().splitlines()[1:]]
    assert logged_steps == ["3", "4", "5", "6"]


def test_identical_commands_in_one_slurm_job_get_separate_directories():
    command = [*WGANTS_COMMAND, "fit", "--config=gaussians/wgan_ts", "--trainer.callbacks=faults.BlockAtStart"]
    command += [f"--{name}={value}" for name, value in OPTIONS.items()]
    with launched(*command, SLURM_JOB_ID="7") as process:
        wait_until(Path("blocked").exists, process)
        run(*command, SLURM_JOB_ID="7", UNBLOCKED="1")
        Path("unblock").touch()
        assert process.wait(120) == 0
    assert get_saved_steps() == [2, 2]
    assert get_saved_steps("runs/slurm-7-*/last.ckpt") == [2]


def test_overlapping_trainers_with_one_logger_directory_keep_both_results():
    start_other_run = AfterBatch(lambda trainer, _: trainer.global_step == 1 and fit_in_fixed_directory(5))
    fit_in_fixed_directory(3, [start_other_run])
    assert get_saved_steps("logs/fixed/last.ckpt") == [3]
    assert get_saved_steps("**/last*.ckpt") == [3, 5]


def test_sequential_resumes_in_one_logger_directory_keep_both_results():
    fit_in_fixed_directory(2)
    shutil.copy("logs/fixed/last.ckpt", "start.ckpt")
    fit_in_fixed_directory(4, ckpt_path="logs/fixed/last.ckpt")
    assert get_saved_steps("logs/fixed/*.ckpt") == [4]
    fit_in_fixed_directory(6, ckpt_path="start.ckpt")
    assert get_saved_steps("logs/fixed/*.ckpt") == [4, 6]


def test_failed_run_releases_lock():
    with pytest.raises(ZeroDivisionError):
        fit_in_fixed_directory(2, [AfterBatch(lambda *_: 1 / 0)])
    fit_in_fixed_directory(3)
    assert read(only("logs/fixed/last.ckpt"))["global_step"] == 3


def test_changing_monitor_keeps_previous_best_checkpoint():
    first = tasks.fit("gaussians/wgan_ts", options={"trainer.max_steps": 2, "scores.count": 50, "held_out.count": 50})
    tasks.fit(ckpt_path=first.checkpoint, options={"trainer.max_steps": 3, "best.monitor": "quality/recall"})
    assert [checkpoints.read(first.folder / name)["global_step"] for name in ("best-2.ckpt", "best.ckpt")] == [2, 3]
