"""The devices on which a run can be trusted."""

import torch
from lightning.pytorch.accelerators import CUDAAccelerator
from torch import nn

from lightning_wgants.errors import InputError


def usual_accelerator() -> str:
    """Lightning's own "auto" would choose Apple's MPS too."""
    return "cuda" if CUDAAccelerator.is_available() else "cpu"


def require_sound(module: nn.Module, device: torch.device) -> None:
    if device.type == "mps" and not all(weight.is_contiguous() for weight in module.parameters()):
        raise InputError(
            "The networks for images are channels-last, in which MPS is known to give wrong results. "
            "Give the Trainer accelerator='cpu'."
        )
