"""Plain values as a tensor of JSON, so that they travel with the weights and no change of precision touches them."""

import json
from typing import Any

import torch
from torch import Tensor


def to_tensor(values: dict[str, Any]) -> Tensor:
    return torch.frombuffer(bytearray(json.dumps(values, sort_keys=True).encode()), dtype=torch.uint8).clone()


def from_tensor(packed: Tensor) -> dict[str, Any]:
    return json.loads(packed.numpy(force=True).tobytes())
