"""Feature extractors, by name. One that cannot be had is an error: none ever stands in for another."""

import io
import pickle
import sys
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from lightning_wgants.batches import as_floats, as_pixels, as_rgb
from lightning_wgants.errors import InputError
from lightning_wgants.files import digest, local_path
from lightning_wgants.metrics.classifier import TRAINING_SAMPLES, classifier
from lightning_wgants.networks.modes import evaluating, has_bfloat16
from lightning_wgants.spaces import Space
from lightning_wgants.weights import JUDGE, JUDGE_MODEL, create_pretrained_model, describe_load_error

CHOICES = (
    "inception (the standard FID weights), inception:FILE (a copy of them), timm/inception_v3.tv_in1k, "
    "dinov2, dinov2@SIZE, any other timm/MODEL or timm/MODEL@SIZE, classifier (trained on your labels) or raw"
)

Labelled = Callable[[int], tuple[Tensor, Tensor | None]]
"""Gives up to so many training samples, with their labels."""


class Features(NamedTuple):
    """(N, features), and (N, classes) logits. An extractor that is no classifier has zero classes."""

    values: Tensor
    logits: Tensor


@dataclass
class Extractor:
    name: str
    network: nn.Module
    compute: Callable[[Tensor], tuple[Tensor, Tensor]]

    @property
    def is_slow(self) -> bool:
        return self.name not in ("raw", "classifier")

    @property
    def fingerprint(self) -> str:
        """Tells apart different weights under one name."""
        return digest([weight.flatten()[:4].bfloat16().tolist() for weight in self.network.parameters()])

    def __call__(self, batches: Iterable[Tensor], device: torch.device | str = "cpu") -> Features:
        """Features on the CPU. The network leaves `device` afterwards, to free its memory for training."""
        try:
            with evaluating(self.network.to(device)):
                parts = [
                    [output.cpu() for output in self.compute(as_floats(part.to(device)))]
                    for batch in batches
                    for part in batch.split(16 if self.is_slow else 256)
                ]
        finally:
            self.network.cpu()
        return Features(*(torch.cat(outputs) for outputs in zip(*parts, strict=True)))


def offline_extractor(data: object, space: Space) -> str | None:
    """The extractor that suits a DataModule and needs no download. Natural images have none."""
    return getattr(data, "extractor", None) or space.offline_extractor


def load_extractor(name: str, space: Space, labelled: Labelled | None = None) -> Extractor:
    if name == "raw":
        return Extractor(name, nn.Identity(), lambda x: (x.flatten(1), x.new_empty(len(x), 0)))
    if name not in ("classifier", "dinov2", "inception") and not name.startswith(("timm/", "inception:", "dinov2@")):
        raise InputError(f"Unknown extractor {name!r}. Choose {CHOICES}.")
    if not space.is_image or (name != "classifier" and space.shape[0] not in (1, 3, 4)):
        raise InputError(f"The extractor {name} needs grey, RGB or RGBA images, not samples of {space.shape}. Use raw.")
    if name == "classifier":
        return _classifier(labelled)
    try:
        with torch.random.fork_rng(devices=[]), redirect_stdout(sys.stderr):
            return _inception(name) if name.startswith("inception") else _timm(name)
    except InputError:
        raise
    except pickle.UnpicklingError as error:
        raise InputError(f"The weights of the extractor {name} hold pickled objects, which could run code.") from error
    except Exception as error:  # each hub, and each kind of wrong file, raises its own types
        cause = describe_load_error(error)
        raise InputError(f"Cannot get the weights of the extractor {name} ({cause}).\nChoose {CHOICES}.") from error


def _classifier(labelled: Labelled | None) -> Extractor:
    images, labels = labelled(TRAINING_SAMPLES) if labelled else (None, None)
    if images is None or labels is None:
        raise InputError(f"The extractor classifier needs labelled data. Choose {CHOICES}.")
    network = classifier(images, labels)
    body, head = network[:-1], network[-1]
    return Extractor("classifier", network, lambda x: (values := body(x), head(values)))


def _inception(name: str) -> Extractor:
    from torch_fidelity.feature_extractor_inceptionv3 import URL_INCEPTION_V3, FeatureExtractorInceptionV3

    if file := name.partition(":")[2]:
        state = torch.load(local_path(file), "cpu", weights_only=True)
    else:
        state = torch.hub.load_state_dict_from_url(URL_INCEPTION_V3, map_location="cpu", weights_only=True)
    # The network unpickles its weights without restriction, so it is given a copy that holds tensors alone.
    copy = io.BytesIO()
    torch.save({str(key): torch.as_tensor(value).detach() for key, value in state.items()}, copy)
    copy.seek(0)
    network = FeatureExtractorInceptionV3("inception-v3-compat", ["2048", "logits_unbiased"], copy)
    return Extractor(name, network, lambda x: network(as_pixels(as_rgb(x))))


def _timm(name: str) -> Extractor:
    """Images are resized and cropped as the model's configuration says. With @SIZE, all of the image is kept."""
    import timm  # slow to import

    model, _, side = name.removeprefix("timm/").partition("@")
    model, side = (JUDGE_MODEL, side or "224") if model == "dinov2" else (model, side)
    fixed = side and getattr(timm.get_pretrained_cfg(model), "fixed_input_size", False)
    options: Any = {"img_size": int(side)} if fixed else {}
    network = create_pretrained_model(model, **options)
    config = timm.data.resolve_model_data_config(network.to(memory_format=torch.channels_last))
    channels = config["input_size"][0]
    if side:
        config |= {"input_size": (channels, int(side), int(side)), "crop_pct": 1.0, "crop_mode": "squash"}
    resize = timm.data.create_transform(**config, normalize=False)

    def compute(x: Tensor) -> tuple[Tensor, Tensor]:
        mean, deviation = (x.new_tensor(config[key])[:, None, None] for key in ("mean", "std"))
        pixels = resize(as_pixels(as_rgb(x) if channels == 3 else x))
        if name == JUDGE and has_bfloat16(x.device):  # for speed, as it runs at every validation
            values = network.bfloat16()(((pixels / 255 - mean) / deviation).bfloat16()).float()
            return values, values[:, :0]
        features = network.float().forward_features((pixels / 255 - mean) / deviation)
        values = network.forward_head(features, pre_logits=True).flatten(1)
        return values, network.forward_head(features) if network.num_classes else values[:, :0]

    return Extractor(name, network, compute)
