"""The frozen, pretrained network whose features the critic looks at."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    conv2d,
    interpolate,
    pad,
    pixel_shuffle,
    pixel_unshuffle,
)
from torch.nn.utils.fusion import fuse_conv_bn_eval

from lightning_wgants.errors import InputError
from lightning_wgants.files import local_path
from lightning_wgants.weights import create_pretrained_model, describe_load_error

STRIDES = (2, 4, 8, 16)
_ZOOM, _ZOOMED, _LARGEST = 1.5, 96, 256


def seen_size(size: Sequence[int], largest: int) -> list[int]:
    """Small images are enlarged, towards the scale that a backbone was trained at. Very large ones shrink."""
    side = min(size)
    seen = min(max(side, min(_ZOOM * side, _ZOOMED)), largest)
    return [round(length * seen / side) for length in size]


def pooled(x: Tensor, size: Sequence[int]) -> Tensor:
    """Adaptive average pooling. Torch's own has no deterministic gradient on CUDA."""
    if not torch.are_deterministic_algorithms_enabled():
        return adaptive_avg_pool2d(x, (size[0], size[1]))
    eyes = (torch.eye(side, dtype=x.dtype, device=x.device) for side in x.shape[2:])
    rows, columns = map(adaptive_avg_pool1d, eyes, size)
    return rows.T @ x @ columns


def backbones(names: str) -> list["Backbone"]:
    """One, or several that are joined by +. The first sees a large picture's detail, and the others its layout."""
    first, *others = backbone_names(names)
    return [Backbone(first), *(Backbone(name, _ZOOMED) for name in others)]


def backbone_names(joined: str) -> list[str]:
    return [joined] if local_path(joined).is_dir() else joined.split("+")


class Backbone:
    """Feature maps at `STRIDES`, of which the first may be missing.

    It is no Module, so it stays out of checkpoints, optimisers and DDP.
    `name` is timm/MODEL, or a folder with a timm model's config.json and weights.
    """

    def __init__(self, name: str, largest: int = _LARGEST) -> None:
        self.largest = largest
        source = name.removeprefix("timm/") if name.startswith("timm/") else f"local-dir:{local_path(name)}"
        if not name.startswith("timm/") and not (local_path(name) / "model.safetensors").is_file():
            raise InputError(
                f"--model.backbone must be auto, none, timm/MODEL, or a folder with a timm model's config.json and "
                f"model.safetensors. {name} is none of these."
            )
        try:
            with torch.random.fork_rng(devices=[]):
                stage_indices = _find_stage_indices(source)
                network = create_pretrained_model(source, features_only=True, out_indices=stage_indices).eval()
        except Exception as error:  # the hub, and each kind of wrong file, raise their own types
            cause = describe_load_error(error)
            raise InputError(
                f"Cannot get the weights of the backbone {name} ({cause}).\nFetch them online, name a folder that "
                "has them with --model.backbone FOLDER, or train on pixels with --model.backbone none."
            ) from error
        strides, config = network.feature_info.reduction(), network.pretrained_cfg
        if not set(STRIDES[1:]) <= set(strides) or config.get("fixed_input_size") or config["input_size"][0] != 3:
            raise InputError(f"The backbone {name} must take RGB images of any size, and have strides of 4, 8 and 16.")
        self.channels = network.feature_info.channels()
        self._units = torch.tensor([config["mean"], config["std"]])[..., None, None]
        is_plain = isinstance(getattr(network, "conv1", None), nn.Conv2d) and hasattr(network, "layer3")
        self._network = (_Residual(network) if is_plain else network).requires_grad_(False)
        self._copies: dict[tuple[torch.device, torch.dtype], nn.Module] = {}

    def __call__(self, images: Tensor, dtype: torch.dtype) -> list[Tensor]:
        """Of RGB images in [−1, 1], computed in `dtype`."""
        if (images.device, dtype) not in self._copies:
            with torch.inference_mode(False):
                copy = deepcopy(self._network).to(images.device, dtype).to(memory_format=torch.channels_last)
                self._copies[images.device, dtype], self._units = copy, self._units.to(images.device)
        mean, deviation = self._units.to(images)
        x = (images - (2 * mean - 1)) / (2 * deviation)
        if (size := seen_size(x.shape[2:], self.largest)) != list(x.shape[2:]):
            x = pooled(x, size) if 2 * size[0] < x.shape[2] else interpolate(x, size, mode="bilinear")
        return list(self._copies[images.device, dtype](x.to(dtype, memory_format=torch.channels_last)))


def _find_stage_indices(source: str) -> list[int]:
    """Return the index of the model's last feature map at each of `STRIDES` that it has."""
    import timm  # slow to import

    with torch.device("meta"):
        template: Any = timm.create_model(source, features_only=True)
    info = template.feature_info
    indices = dict(zip(info.reduction(), info.out_indices, strict=True))
    return [indices[stride] for stride in STRIDES if stride in indices]


class _Residual(nn.Module):
    """A ResNet, with its BatchNorms folded into the convolutions."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        for block in list(network.modules()):
            for first, second in (("conv1", "bn1"), ("conv2", "bn2"), ("conv3", "bn3"), ("0", "1")):
                convolution, norm = getattr(block, first, None), getattr(block, second, None)
                if type(convolution) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                    setattr(block, first, fuse_conv_bn_eval(convolution, norm))
                    setattr(block, second, nn.Identity())
        entry = _Stem(network.conv1) if network.conv1.kernel_size == (7, 7) else network.conv1
        self.stem = nn.Sequential(entry, network.bn1, network.act1)
        self.stages = nn.ModuleList([nn.Sequential(network.maxpool, network.layer1), network.layer2, network.layer3])

    def forward(self, x: Tensor) -> Iterator[Tensor]:
        yield (x := self.stem(x))
        for stage in self.stages:
            yield (x := stage(x))


class _Stem(nn.Module):
    """A 7×7 convolution of stride 2. Its gradient is taken as one with twelve outputs, which is quicker than three."""

    transposed: Tensor

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self.layer = layer
        phases = pixel_unshuffle(pad(layer.weight.detach(), (1, 0, 1, 0)), 2)
        self.register_buffer("transposed", phases.transpose(0, 1).flip(2, 3))

    def forward(self, x: Tensor) -> Tensor:
        return _StemFunction.apply(x, self)


class _StemFunction(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, stem: _Stem) -> Tensor:
        context.stem, context.size = stem, x.shape[2:]
        return stem.layer(x)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        phases, (height, width) = conv2d(gradients[0], context.stem.transposed, padding=2), context.size
        return pixel_shuffle(phases, 2)[:, :, 2 : 2 + height, 2 : 2 + width], None
