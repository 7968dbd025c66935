"""Where and how networks run outside training."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from lightning_wgants.networks.compiled import eagerly


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Evaluation mode, eager and in full precision, without gradients, and with the random state put back."""
    modes = [(module, module.training) for module in network.modules()]
    device = next(network.parameters(), torch.empty(0)).device
    network.eval()
    try:
        with torch.no_grad(), torch.autocast(device.type, enabled=False), torch.random.fork_rng(devices=[]), eagerly():
            yield
    finally:
        for module, training in modes:
            module.training = training


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and any(torch.cpu.get_capabilities().get(x) for x in ("avx512_bf16", "amx_bf16"))
