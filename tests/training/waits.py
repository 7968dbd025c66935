"""Count what would make a GPU's host wait, on the CPU."""

import traceback

import torch
from helpers import quiet_trainer
from lightning import Callback
from torch import Tensor
from torch.overrides import TorchFunctionMode

from lightning_wgants.callbacks import CriticTimer, DistanceLogger

_READS = {"cpu", "item", "tolist", "numpy", "nonzero", "unique", "__bool__", "__float__", "__int__", "__array__"}
_COLLECTIVES = ("all_gather", "all_reduce", "broadcast", "broadcast_object_list", "barrier")


def is_on_host(x):
    """Torch cannot resize memory that belongs to NumPy."""
    return not x.untyped_storage().resizable()


class AsIfOnDevice(TorchFunctionMode):
    """The tensors that torch makes claim to be on a GPU. Reading one is a wait, and so is a blocking copy to there."""

    def __init__(self):
        super().__init__()
        self.waits = []

    def __torch_function__(self, function, types, arguments=(), options=None):
        options, name = options or {}, getattr(getattr(function, "__self__", function), "__name__", "")
        first = arguments[0] if arguments and isinstance(arguments[0], Tensor) else None
        if first is not None and name in ("is_cpu", "is_cuda"):
            return is_on_host(first) == (name == "is_cpu")
        if first is not None and not is_on_host(first) and name in _READS:
            self.waits.append((name, traceback.extract_stack(limit=2)[0].name))
            return torch.from_numpy(first.detach().numpy().copy()) if name == "cpu" else function(*arguments, **options)
        if name == "to" and is_on_host(first) and isinstance(arguments[-1], Tensor | torch.device):
            caller = traceback.extract_stack(limit=2)[0].name
            if not options.get("non_blocking") and caller != "batch_to":  # Lightning blocks only for the CPU
                self.waits.append((name, caller))
            return function(*arguments, **options).clone()
        return function(*arguments, **options)


class _Counter(Callback):
    """From the end of step `warmup_steps + 1`, for eight steps in which nothing is logged."""

    def __init__(self, warmup_steps):
        self.warmup_steps = warmup_steps
        self.mode, self.sent = AsIfOnDevice(), []
        self.plain = {name: getattr(torch.distributed, name) for name in _COLLECTIVES}

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == self.warmup_steps + 1:
            self.mode.__enter__()
            for name, function in self.plain.items():
                setattr(torch.distributed, name, lambda *a, f=function, **k: self.sent.append(1) or f(*a, **k))
        if trainer.global_step == self.warmup_steps + 9:
            self.mode.__exit__(None, None, None)
            vars(torch.distributed).update(self.plain)


def per_step(module, data, ranks=1, warmup_steps=80):
    """The places that wait, and the counts of waits and of collectives in a step.

    A backbone's whitening needs 40 of the `warmup_steps` before it is frozen.
    """
    callbacks = [counter := _Counter(warmup_steps), DistanceLogger(), CriticTimer()]
    options = {"devices": ranks, "strategy": "ddp" if ranks > 1 else "auto", "enable_checkpointing": True}
    options |= {"max_steps": warmup_steps + 10, "log_every_n_steps": warmup_steps}
    trainer = quiet_trainer(limit_val_batches=0, callbacks=callbacks, **options)
    trainer.fit(module, data)
    return sorted(set(counter.mode.waits)), len(counter.mode.waits) / 8, len(counter.sent) / 8
