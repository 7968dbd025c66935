"""Real processes, real signals."""

import csv
import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import WGANTS_COMMAND, assert_same_state, free_port, launched, only, read, run, wait_until

from lightning_wgants import load

FIT = [*WGANTS_COMMAND, "fit", "--trainer.accelerator=cpu"]
SMALL = [*FIT, "--config=gaussians/wgan_ts", "--trainer.max_steps=12", "--trainer.callbacks=faults.Fault"]
EVERY_STEP = "--checkpoint.every_seconds=1e-9"


def resume(*options, **keywords):
    return run(*FIT, "--ckpt_path", only("runs/*/last.ckpt"), "--trust=faults", *options, **keywords)


def saved_step():
    return read(only("runs/*/last.ckpt"))["global_step"]


@pytest.mark.parametrize(
    ("devices", "first", "second"), [(1, "term-all 3 0", "ctrl-c 8 0"), (2, "term 3 1", "ctrl-c 8 0")]
)
def test_an_interrupted_run_ends_bit_identical(devices, first, second):
    command = [
        *FIT,
        f"--trainer.devices={devices}",
        "--trainer.max_steps=12",
        "--trainer.callbacks=faults.Fault",
    ]
    command += ["--model.width=4", "--model.critic_steps=2", "--data.num_workers=1", "--data.batch_size=300"]
    command += ["--trainer.log_every_n_steps=1", "--trainer.limit_val_batches=0"]
    run(*command, "--trainer.default_root_dir=whole")
    output = run(*command, FAULT=first, status=143)
    assert "Traceback" not in output
    assert saved_step() == 4
    assert "Traceback" not in resume(FAULT=second, status=130)
    assert saved_step() == 9
    resume()
    assert_same_state(read(only("whole/*/last.ckpt"))["state_dict"], read(only("runs/*/last.ckpt"))["state_dict"])
    losses = [
        [(row["step"], row["loss/critic"]) for row in csv.DictReader(only(f"{root}/*/metrics.csv").open())]
        for root in ("whole", "runs")
    ]
    assert losses[0] == losses[1]
    assert len(losses[0]) == 12


def test_every_rank_exits_with_the_signals_status_and_the_run_resumes_on_fewer_devices():
    def rank(index):
        return launched(*SMALL, "--trainer.devices=2", FAULT="term 3 0", LOCAL_RANK=str(index), **cluster)

    cluster = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": "2"}
    with rank(0) as first, rank(1) as second:
        assert (first.wait(200), second.wait(60)) == (143, 143)
    resume("--trainer.devices=1")
    assert read(only("runs/*/last.ckpt"))["GaussiansDataModule"]["position"] == 256 * (2 * 4 + 8)


def test_a_second_ctrl_c_quits_at_once():
    with launched(*SMALL, FAULT="hang 2 0") as process:
        wait_until(Path("hanging").exists, process)
        process.send_signal(signal.SIGINT)
        time.sleep(1)
        assert process.poll() is None
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130


@pytest.mark.parametrize(("fault", "devices", "status"), [("ctrl-c", 1, 130), ("hang-up", 2, 129)])
def test_a_stopped_run_leaves_its_picture_and_its_curves(fault, devices, status):
    options = [f"--trainer.devices={devices}", "--data.num_workers=1", "--trainer.log_every_n_steps=1"]
    assert "Traceback" not in run(*SMALL, *options, FAULT=f"{fault} 3 0", status=status)
    assert saved_step() == 4
    assert {path.name for path in Path().rglob("*.png")} == {"curves.png", "samples-0000004.png", "surface-0000004.png"}


def test_closing_the_terminal_saves_the_run():
    terminal, inside = pty.openpty()
    script = "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY); os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", script, *FIT, "--config=gaussians/wgan_ts", "--trainer.max_steps=900000"]
    with subprocess.Popen(command, stdin=inside, stdout=inside, stderr=inside, start_new_session=True) as process:
        try:
            os.close(inside)
            shown = b""
            while b"distance" not in shown:
                shown += os.read(terminal, 4096)
            os.close(terminal)
            assert process.wait(60) == 129
        finally:
            process.kill()
    assert saved_step() >= 50
    assert only("runs/*/curves.png")


def test_neither_nohup_nor_a_closed_pipe_stops_a_run():
    environment = {**os.environ, "FAULT": "hang-up 3 0", "PYTHONPATH": str(Path(__file__).parent)}
    with subprocess.Popen(
        ["nohup", *SMALL], stderr=subprocess.PIPE, env=environment, start_new_session=True
    ) as process:
        process.stderr.close()
        assert process.wait(200) == 0
    assert saved_step() == 12


def test_a_second_ctrl_c_leaves_the_interpreter_alive():
    script = (
        "import signal, time\n"
        "from helpers import *\n"
        "from lightning_wgants.datamodules import GaussiansDataModule\n"
        "def twice(*_):\n"
        "    for _ in range(2): signal.raise_signal(signal.SIGINT); time.sleep(0.3)\n"
        "trainer = quiet_trainer(max_steps=5, enable_checkpointing=True, callbacks=[AfterBatch(twice)])\n"
        "try: trainer.fit(method('WGANTS'), datamodule=GaussiansDataModule())\n"
        "except SystemExit: print('alive at', trainer.global_step)\n"
        "assert signal.getsignal(signal.SIGINT) is signal.default_int_handler"
    )
    assert "alive at 1" in run(
        sys.executable, "-c", f"import signal; signal.signal(2, signal.default_int_handler)\n{script}", fork=True
    )


def test_kill_9_in_the_middle_of_a_write_leaves_the_previous_checkpoint():
    run(*SMALL, EVERY_STEP, FAULT="kill-in-write 5 0", status=-9)
    assert saved_step() == 5
    resume()
    assert saved_step() == 12
    assert not list(Path("runs").rglob("*.partial"))


def test_a_full_disk_is_reported_and_harms_nothing():
    output = run(*SMALL, EVERY_STEP, "--trainer.devices=2", FAULT="full-disk 5 0", status=1)
    assert "Training goes on" in output
    assert "error: Could not write" in output
    assert "Traceback" not in output
    assert load(only("runs/*/last.ckpt")).critic_updates == 5


@pytest.mark.parametrize("scope", ["global", "per_rank"])
def test_a_nan_on_one_rank_stops_all_and_keeps_the_last_good_checkpoint(scope):
    output = run(*SMALL, EVERY_STEP, "--trainer.devices=2", f"--model.scope={scope}", FAULT="nan 5 1", status=1)
    assert "not finite" in output
    assert "Traceback" not in output
    assert saved_step() == 5
    assert load(only("runs/*/last.ckpt")).sample(8).isfinite().all()


def test_a_failure_in_the_final_validation_loses_nothing_and_leaves_no_worker():
    assert "MemoryError" in run(
        *SMALL, "--data.num_workers=1", "--trainer.callbacks+=faults.FailedValidation", status=1
    )
    assert saved_step() == 12


def test_slurm_requeueing_continues_the_run():
    Path("scontrol").write_text('#!/bin/sh\necho "$@" > requeued\n')
    Path("scontrol").chmod(0o755)
    slurm = {
        "SLURM_JOB_ID": "7",
        "SLURM_NTASKS": "1",
        "SLURM_PROCID": "0",
        "SLURM_LOCALID": "0",
        "SLURM_NODEID": "0",
    }
    slurm |= {"SLURM_JOB_NAME": "job", "PATH": f"{Path.cwd()}:{os.environ['PATH']}"}
    run(*SMALL, FAULT="requeue 5 0", status=128 + signal.SIGUSR1, **slurm)
    assert Path("requeued").read_text() == "requeue 7\n"
    assert "step 7/12" in run(*SMALL, SLURM_RESTART_COUNT="1", **slurm)
    assert saved_step() == 12


def test_live_objects_do_not_accumulate_over_steps():
    tiny = ["--model.width=4", "--data.batch_size=4", "--scores.count=20", "--held_out.count=20"]
    intervals = ["--trainer.log_every_n_steps=50", "--trainer.val_check_interval=50"]
    run(*SMALL, *tiny, *intervals, "--trainer.max_steps=321", "--trainer.callbacks+=faults.Memory")
    early, late = (json.loads(Path(f"memory-{step}.json").read_text()) for step in (120, 320))
    assert early["tensors"] > 0
    assert late.pop("python_blocks") - early.pop("python_blocks") < 3 * 200  # three small objects per step
    assert late == early
