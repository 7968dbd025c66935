"""Shared cores, and what can be known of GPUs without one."""

import os
import re
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest
import torch
from helpers import METHODS, AfterBatch, launched, method, quiet_trainer, run
from lightning.pytorch.accelerators import MPSAccelerator
from waits import per_step

from lightning_wgants import WGANTS, tasks
from lightning_wgants.callbacks import cores
from lightning_wgants.datamodules import ArrayDataModule, DigitsDataModule, GaussiansDataModule
from lightning_wgants.engine.hardware import require_sound
from lightning_wgants.errors import InputError

several_cores = pytest.mark.skipif(cores.cores() < 2, reason="needs two cores")


@pytest.mark.parametrize("name", METHODS)
def test_a_step_waits_only_to_solve(name):
    places, waits, _ = per_step(method(name, width=2, augment=True), DigitsDataModule(4), warmup_steps=16)
    assert (places, waits) == (([("cpu", "_on_host")], 1) if name in ("WGANTS", "WGANQC") else ([], 0))


def test_all_clouds_and_classes_share_that_wait():
    np.savez("set.npz", images=np.random.default_rng(0).integers(0, 256, (400, 32, 32, 3), "u1"), labels=[0, 1] * 200)
    module = WGANTS(conditional=True, width=2, backbone="timm/resnet18.a1_in1k")
    assert per_step(module, ArrayDataModule("set.npz", batch_size=2), warmup_steps=48)[:2] == ([("cpu", "_on_host")], 1)


def test_the_generators_own_plan_is_one_more():
    np.save("rows.npy", np.random.default_rng(0).normal(size=(2000, 5)))
    assert per_step(WGANTS(), ArrayDataModule("rows.npy", batch_size=16))[:2] == ([("cpu", "_on_host")], 2)


@pytest.fixture
def threads_used(monkeypatch):
    """Those after each of five slow steps, in a process that had two."""

    def train(after_step=lambda step: None, **options):
        def look(trainer, module):
            seen.append(torch.get_num_threads())
            after_step(trainer.global_step)
            time.sleep(0.4)

        seen = []
        torch.set_num_threads(2)
        quiet_trainer(max_steps=5, callbacks=[AfterBatch(look)], **options).fit(WGANTS(), GaussiansDataModule())
        assert torch.get_num_threads() == 2
        return seen

    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(cores, "_WINDOW", 0.4)
    yield train
    torch.set_num_threads(1)
    torch.use_deterministic_algorithms(False)


@several_cores
def test_busy_cores_are_left_alone_unless_the_threads_are_fixed(threads_used, monkeypatch):
    with ExitStack() as stack:
        for _ in range(os.cpu_count()):
            stack.enter_context(launched(sys.executable, "-c", "while True: pass"))
        assert threads_used()[-1] == 1
        assert set(threads_used(deterministic=True)) == {2}
        monkeypatch.setenv("OMP_NUM_THREADS", "2")
        assert set(threads_used(deterministic=False)) == {2}


@several_cores
def test_threads_return_when_the_cores_are_free(threads_used, monkeypatch):
    others = [0.0]
    monkeypatch.setattr(cores.CoreSharing, "_others_seconds", lambda self: sum(others))
    assert threads_used(lambda step: others.append(1e6 if step == 2 else 0.01)) == [2, 2, 1, 2, 2]


@several_cores
def test_a_quota_limits_the_threads(threads_used, monkeypatch):
    """joblib reads a container's quota, and treats this variable alike."""
    script = (
        "from lightning_wgants.cli import main; main()\n"
        "import torch, threadpoolctl; assert torch.get_num_threads() == 1\n"
        "assert {pool['num_threads'] for pool in threadpoolctl.threadpool_info()} == {1}"
    )
    np.save("a.npy", np.random.default_rng(0).normal(size=(30, 3)))
    for command in ("distance a.npy a.npy", "fit --config=gaussians/wgan_ts --trainer.max_steps=1"):
        run(sys.executable, "-c", script, *command.split(), LOKY_MAX_CPU_COUNT="1")
    monkeypatch.setattr(cores, "cores", lambda: 1)
    assert set(threads_used()) == {1}


def test_auto_never_means_mps(monkeypatch):
    monkeypatch.setattr(MPSAccelerator, "is_available", staticmethod(lambda: True))
    finished = tasks.fit("gaussians/wgan_ts", options={"trainer.max_steps": 1, "trainer.limit_val_batches": 0})
    assert finished.module.trainer.strategy.root_device.type == "cpu"
    assert "accelerator: auto" in (finished.folder / "config.yaml").read_text()
    require_sound(finished.module, torch.device("mps"))
    with pytest.raises(InputError, match="accelerator='cpu'"):
        require_sound(WGANTS(sample_shape=(1, 28, 28)), torch.device("mps"))


@pytest.mark.parametrize(
    ("error", "capability", "cuda", "advice"),
    [
        ("The NVIDIA driver on your system is too old (found version 12040).", 8, "13.0", "update the driver.*/cu126"),
        ("The NVIDIA driver on your system is too old (found version 11040).", 8, "12.6", "update the driver.$"),
        ("CUDA error: no kernel image is available for execution on the device", 6, "13.0", "no kernels .*/cu126"),
        ("CUDA error: no kernel image is available for execution on the device", 3, "12.6", "too old for every build"),
        ("cuDNN version 91500 is not compatible with devices with SM < 7.5.", 7, "13.0", "no kernels .*/cu126"),
        ("CUDA error: no kernel image is available for execution on the device", 12, "12.6", "no kernels .*/cu132"),
        (
            "CUDA error: no kernel image is available for execution on the device",
            7,
            "13.2",
            r"torch==2\.14\.1 .*/cu126",
        ),
    ],
)
def test_an_unsupported_gpu_gets_advice(wgants, monkeypatch, error, capability, cuda, advice):
    monkeypatch.setattr(torch.version, "cuda", cuda)

    def fail(*_):
        monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (capability, 0))
        raise RuntimeError(error)

    monkeypatch.setattr("lightning_wgants.cli.fit.fit_with_flags", fail)
    assert re.search(advice, wgants.fails("fit"), re.DOTALL)
