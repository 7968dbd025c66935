"""A step with the default threads, beside one with a fixed number: on an idle machine, and next to a busy process."""

import os
import subprocess
import sys
from contextlib import contextmanager

from benchmarks.timing import comparison
from lightning_wgants.cores import cores

STEP = """
import sys, time
from lightning import Callback
from lightning_wgants import WGANTS
from lightning_wgants.datamodules import DigitsDataModule
from lightning_wgants.experiments.quiet import bare_trainer
from lightning_wgants.experiments.settings import load_data

class Marks(Callback):
    def on_train_batch_end(self, *_):
        times.append(time.perf_counter())

times, data = [], DigitsDataModule() if sys.argv[1] == "digits" else load_data("cifar10", sys.argv[2])
bare_trainer(accelerator="cpu", max_time={"seconds": 20}, callbacks=[Marks()]).fit(WGANTS(), datamodule=data)
times = [mark for mark in times if mark > times[-1] - 12]
print((times[-1] - times[0]) / (len(times) - 1))
"""


@contextmanager
def busy_processes(count):
    processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def sharing(options, images):
    def seconds(data, **setting):
        usual = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
        return float(subprocess.check_output([sys.executable, "-c", STEP, data, options.cifar10], env=usual | setting))

    for data in ("digits", "photos"):
        for busy, when in enumerate(("when idle", "beside a busy process")):
            threads = max(1, cores() - busy)
            with busy_processes(busy):
                times = {
                    "ours": seconds(data),
                    f"threads fixed at {threads}": seconds(data, OMP_NUM_THREADS=str(threads)),
                }
            yield comparison(f"A step on {data}, {when}", times)
