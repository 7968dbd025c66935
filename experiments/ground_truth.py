"""Each method's error on pairs of distributions whose W₁ is known (Korotin et al., 2022)."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from lightning_wgants.experiments.estimation import Pair, estimate, fit_critic
from lightning_wgants.experiments.settings import LABELS, Settings
from lightning_wgants.ot import wasserstein_distance

_HALF_SIDE, _BATCH, _TEST = 2.5, 256, 50_000


class Funnels:
    """u(x) = min_k ‖x − a_k‖ + b_k is 1-Lipschitz, so sliding points down its rays is optimal transport."""

    def __init__(self, dimension: int) -> None:
        random = torch.Generator().manual_seed(dimension)
        self.centres = _HALF_SIDE * (2 * torch.rand(4, dimension, generator=random) - 1)
        self.offsets = 0.1 * torch.randn(4, generator=random)

    def uniform(self, count: int, seed: int) -> Tensor:
        shape = count, self.centres.shape[1]
        return _HALF_SIDE * (2 * torch.rand(shape, generator=torch.Generator().manual_seed(seed)) - 1)

    def slide(self, x: Tensor) -> Tensor:
        """From the fraction t of its ray, measured from the centre, to t⁸."""
        away = x[:, None] - self.centres
        heights, active = (away.norm(dim=2) + self.offsets).min(1)
        radius = (heights - self.offsets[active])[:, None]
        direction = (x - self.centres[active]) / radius
        delta = heights[:, None] - self.offsets
        takeover = (away.square().sum(2) - delta**2) / (2 * (delta - (direction[:, None] * away).sum(2)))
        valid = (takeover > (-delta).clamp(min=0)) & (torch.arange(4) != active[:, None])
        face = ((_HALF_SIDE - direction.sign() * x) / direction.abs()).amin(1)
        length = radius + torch.where(valid, takeover, torch.inf).amin(1).minimum(face)[:, None]
        return self.centres[active] + direction * length * (radius / length) ** 8

    def independent_pair(self, index: int, count: int = _BATCH) -> Pair:
        return self.uniform(count, 2 * index + 2), self.slide(self.uniform(count, 2 * index + 3))

    def coupled_pair(self) -> Pair:
        """Each point beside its image, which takes most of the noise out of a difference of means."""
        x = self.uniform(_TEST, 1)
        return x, self.slide(x)


def _critic_estimate(funnels: Funnels, method: str, steps: int) -> float:
    options = {"penalty": 10} if method == "wgan_gp" else {}
    return estimate(fit_critic(method, "l2", funnels.independent_pair, steps, **options)[0], funnels.coupled_pair())


def run(settings: Settings) -> None:
    steps = settings.pick(tiny=20, cpu=1000, full=20_000)
    rows: dict[str, dict[str, Any]] = {}
    for dimension in (2, 16, 128):
        funnels = Funnels(dimension)
        true = float(torch.sub(*funnels.coupled_pair()).norm(dim=1).mean())
        values = {
            f"Exact on {size:,} samples": float(wasserstein_distance(*funnels.independent_pair(0, size)))
            for size in (_BATCH, settings.pick(tiny=512, cpu=4096, full=4096))
        }
        for method, label in LABELS.items():
            compute = partial(_critic_estimate, funnels, method, steps)
            name = f"{label} critic{' (not W₁)' if method in ('wgan', 'fisher') else ''}"
            values[name] = settings.store.once(f"ground-truth-{method}-{dimension}", steps, compute)
        for name, value in {"True": true, **values}.items():
            error = "" if name == "True" else f" ({value / true - 1:+.0%})"
            rows.setdefault(name, {"W₁ (error)": name})[f"{dimension} dimensions"] = f"{value:.4g}{error}"
    settings.store.table("ground-truth", list(rows.values()))
