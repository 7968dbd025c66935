"""Callbacks with which a real `wgants fit` process harms itself at a chosen step."""

import gc
import json
import os
import resource
import signal
import sys
import time
from pathlib import Path

import torch
from lightning import Callback

TO_ALL = {"ctrl-c": signal.SIGINT, "term-all": signal.SIGTERM, "hang-up": signal.SIGHUP}


class Fault(Callback):
    """FAULT="kind step rank" in the environment says what goes wrong, and where."""

    def on_train_batch_start(self, trainer, module, *_):
        kind, step, rank = os.environ.get("FAULT", "none -1 0").split()
        if (trainer.global_step, trainer.global_rank) != (int(step), int(rank)):
            return
        del os.environ["FAULT"]
        if kind == "term":
            os.kill(os.getpid(), signal.SIGTERM)
        elif kind == "requeue":
            os.kill(os.getpid(), signal.SIGUSR1)
        elif kind in TO_ALL:  # the whole group, workers included
            os.killpg(0, TO_ALL[kind])
        elif kind == "hang":
            Path("hanging").touch()
            time.sleep(200)
        elif kind == "nan":
            module.generator.register_forward_hook(lambda _, inputs, output: output * torch.nan)
        elif kind == "full-disk":
            resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        elif kind == "kill-in-write":
            os.fsync = lambda descriptor: (
                os.ftruncate(descriptor, 100),
                os.kill(os.getpid(), signal.SIGKILL),
            )


class BlockAtStart(Callback):
    """Waits until the file `unblock` exists, unless UNBLOCKED is set in the environment."""

    def on_train_start(self, *_):
        Path("blocked").touch()
        while not (Path("unblock").exists() or "UNBLOCKED" in os.environ):
            time.sleep(0.05)


class FailedValidation(Callback):
    def on_validation_epoch_end(self, *_):
        raise MemoryError


class Memory(Callback):
    """Write the counts of live objects to memory-STEP.json after steps 120 and 320."""

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step in (120, 320):
            Path(f"memory-{trainer.global_step}.json").write_text(json.dumps(count_live_objects()))


def count_live_objects():
    gc.collect()
    tensors = [value for value in gc.get_objects() if issubclass(type(value), torch.Tensor)]
    return {
        "tensors": len(tensors),
        "tensor_bytes": sum(tensor.untyped_storage().nbytes() for tensor in tensors),
        "autograd_nodes": count_autograd_nodes(tensors),
        "python_blocks": sys.getallocatedblocks(),
    }


def count_autograd_nodes(tensors):
    """A running sum of losses that are not detached is a single tensor, but its graph grows."""
    visited = set()
    pending = [tensor.grad_fn for tensor in tensors]
    while pending:
        node = pending.pop()
        if node is not None and node not in visited:
            visited.add(node)
            pending.extend(parent for parent, _ in node.next_functions)
    return len(visited)
