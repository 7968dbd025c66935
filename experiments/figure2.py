"""Figure 2: the critics' value surfaces, with the samples and their optimal matching."""

from functools import partial
from typing import Any

import numpy as np

from lightning_wgants.callbacks.pictures import critic_values, draw_surface
from lightning_wgants.experiments.estimation import fit_critic, gaussian_pair
from lightning_wgants.experiments.settings import Settings
from lightning_wgants.ot.costs import CostName
from lightning_wgants.pictures import render, subplots

_PANELS: dict[str, tuple[str, CostName]] = {
    "WGAN": ("wgan", "l2"),
    "WGAN-GP": ("wgan_gp", "l2"),
    "WGAN-TS, ℓ1": ("wgan_ts", "l1"),
    "WGAN-TS, ℓ2": ("wgan_ts", "l2"),
}


def _surface(method: str, cost: CostName, steps: int) -> dict[str, Any]:
    pair = gaussian_pair(0)
    module, _ = fit_critic(method, cost, lambda _: pair, steps, **({"penalty": 10} if method == "wgan_gp" else {}))
    return {key: value.tolist() for key, value in critic_values(module, *pair).items()}


def run(settings: Settings) -> None:
    steps, raw, rows = settings.pick(tiny=20, cpu=1000, full=10_000), {}, []
    figure, panels = subplots(1, len(_PANELS), size=(4.2, 3.5))
    for axes, (label, (method, cost)) in zip(panels, _PANELS.items(), strict=True):
        raw[label] = settings.store.once(f"figure2-{method}-{cost}", steps, partial(_surface, method, cost, steps))
        draw_surface(axes, **{key: np.array(value) for key, value in raw[label].items()})
        axes.set_title(label)
        rows.append({"critic": label, "range of its values": float(np.ptp(raw[label]["values"]))})
    settings.store.table("figure2", rows, raw)
    settings.store.figure("figure2", render(figure))
