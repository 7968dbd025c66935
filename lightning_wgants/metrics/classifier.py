"""A small seeded classifier, whose features score digits and garments with no download."""

import hashlib
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from lightning_wgants.batches import as_floats
from lightning_wgants.files import cached
from lightning_wgants.progress import track

TRAINING_SAMPLES = 20_000
_STEPS, _BATCH, _FEATURES = 800, 64, 64


def classifier(images: Tensor, labels: Tensor) -> nn.Sequential:
    """A network that ends in a linear layer, trained once for this data."""
    fingerprint = hashlib.sha256(images.numpy().tobytes() + labels.numpy().tobytes()).hexdigest()[:12]
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        network = nn.Sequential(
            nn.Conv2d(images.shape[1], 16, 3, 2, 1),
            nn.ReLU(),
            nn.Conv2d(16, 32, 3, 2, 1),
            nn.ReLU(),
            nn.AdaptiveAvgPool2d(7) if images.shape[2:] != (28, 28) else nn.Identity(),
            nn.Flatten(),
            nn.Linear(32 * 7 * 7, _FEATURES),
            nn.ReLU(),
            nn.Linear(_FEATURES, int(labels.max()) + 1),
        )
        weights = cached(f"classifiers/{fingerprint}", "v1.pt", partial(_train, network, images, labels))
    network.load_state_dict(torch.load(weights, weights_only=True))
    return network


def _train(network: nn.Module, images: Tensor, labels: Tensor, target: Path) -> None:
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    for step in track(range(_STEPS), "Training the scoring classifier"):
        optimizer.param_groups[0]["lr"] = 4e-3 * (1 - step / _STEPS)
        chosen = torch.randint(len(images), (_BATCH,))
        optimizer.zero_grad()
        cross_entropy(network(as_floats(images[chosen])), labels[chosen]).backward()
        optimizer.step()
    with target.open("wb") as file:
        torch.save(network.state_dict(), file)
