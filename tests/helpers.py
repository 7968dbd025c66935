"""Small pieces that the training tests, and the scripts that they launch, share."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import torch
from fork_server import fork_process, is_fork_supported
from lightning import Callback, Trainer

import lightning_wgants
from lightning_wgants.callbacks import RunLogger

METHODS = ["WGANTS", "WGANQC", "WGAN", "WGANGP", "FisherGAN", "SNWGAN", "RpGAN"]
FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"
WGANTS_COMMAND = [sys.executable, "-m", "lightning_wgants"]
_IMPORTABLE = os.pathsep.join(str(Path(__file__).parent / name) for name in (".", "training"))


def method(name, **options):
    return getattr(lightning_wgants, name)(**options)


def quiet_trainer(**options):
    defaults = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "accelerator": "cpu",
    }
    return Trainer(**{**defaults, "enable_model_summary": False, "num_sanity_val_steps": 0, **options})


class MemoryLogger(RunLogger):
    """Keeps what is logged as {key: {step: value}}."""

    def __init__(self):
        super().__init__(".")
        self.series = {}

    def log_metrics(self, metrics, step=None):
        for key, value in metrics.items():
            self.series.setdefault(key, {})[step] = value


class AfterBatch(Callback):
    def __init__(self, function):
        self.function = function

    def on_train_batch_end(self, trainer, module, *_):
        self.function(trainer, module)


def assert_same_state(first, second, tolerance=0.0):
    assert first.keys() == second.keys()
    torch.testing.assert_close(dict(first), dict(second), rtol=tolerance, atol=tolerance)


def read(path):
    return torch.load(path, weights_only=True)


def only(pattern):
    (path,) = Path().glob(pattern)
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


@contextmanager
def launched(*command, fork=None, **environment):
    """A process in a group of its own, with its output in `process.log`. The group dies with the block.

    With `fork=True`, a Python command runs in a fork that has already imported torch and Lightning, if the platform
    and `environment` allow. That is the default for `wgants fit`. With `fork=False`, it starts a new interpreter.
    """
    command = [str(word) for word in command]
    if fork is None:
        fork = command[:4] == [*WGANTS_COMMAND, "fit"]
    log = Path(f"output-{time.monotonic_ns()}.log")
    environment = {**os.environ, "PYTHONPATH": _IMPORTABLE, "GLOO_SOCKET_IFNAME": "lo", **environment}
    with log.open("w") as output:
        if fork and is_fork_supported(environment):
            process = fork_process(command[1:], environment, log)
        else:
            process = subprocess.Popen(command, stdout=output, stderr=output, env=environment, start_new_session=True)
    process.log = log
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, 9)
        process.wait()
        print(log.read_text())


def run(*command, status=0, seconds=240, fork=None, **environment):
    with launched(*command, fork=fork, **environment) as process:
        assert process.wait(seconds) == status
    return process.log.read_text()


def wait_until(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.05)
