"""Figure 1: each critic's estimate of the distance between a fixed pair of samples."""

from functools import partial
from typing import Any

import numpy as np

from lightning_wgants.experiments.estimation import UPDATES_PER_POINT, estimate, fit_critic, gaussian_pair
from lightning_wgants.experiments.settings import Settings
from lightning_wgants.ot import wasserstein_distance
from lightning_wgants.ot.costs import CostName
from lightning_wgants.pictures import render, subplots

_ENTRIES: dict[str, tuple[str, dict[str, Any]]] = {
    "WGAN-TS": ("wgan_ts", {}),
    "WGAN-TS, weights scaled": ("wgan_ts", {"weight_scaling": True, "regression_steps": 5}),
    **{f"WGAN-GP, λ = {weight}": ("wgan_gp", {"penalty": weight}) for weight in (1, 3, 10, 100)},
    "SN-WD (bounded in ℓ2)": ("sn", {}),
    "WGAN (clipped, not W₁)": ("wgan", {}),
    "FisherGAN (not W₁)": ("fisher", {}),
}


def _ratios(method: str, options: dict[str, Any], cost: CostName, steps: int) -> dict[str, Any]:
    pair, fresh = gaussian_pair(0), [gaussian_pair(seed) for seed in range(1, 9)]
    module, estimates = fit_critic(method, cost, lambda _: pair, steps, **options)
    exact = float(wasserstein_distance(*pair, cost))
    on_fresh = np.mean([estimate(module, other) / float(wasserstein_distance(*other, cost)) for other in fresh])
    return {"exact": exact, "curve": [value / exact for value in estimates], "fresh": float(on_fresh)}


def run(settings: Settings) -> None:
    steps, raw = settings.pick(tiny=20, cpu=1000, full=10_000), {}
    rows: dict[str, dict[str, Any]] = {label: {"estimate ÷ exact": label} for label in _ENTRIES}
    figure, panels = subplots(1, 2, size=(5.5, 4.6))
    costs: tuple[CostName, ...] = ("l1", "l2")
    for axes, cost in zip(panels, costs, strict=True):
        axes.axhline(1, color="black", linewidth=0.8, label="exact")
        for label, (method, options) in _ENTRIES.items():
            compute = partial(_ratios, method, options, cost, steps)
            result = raw[f"{label}, {cost}"] = settings.store.once(
                f"figure1-{method}-{cost}", (options, steps), compute
            )
            rows[label] |= {cost: result["curve"][-1], f"{cost}, fresh samples": result["fresh"]}
            axes.plot(np.arange(1, len(result["curve"]) + 1) * UPDATES_PER_POINT, result["curve"], label=label)
        axes.plot(
            steps,
            raw[f"WGAN-TS, {cost}"]["fresh"],
            "*",
            color="C0",
            markersize=12,
            label="WGAN-TS, fresh samples",
        )
        axes.set(
            title=f"{cost} cost",
            xlabel="critic updates",
            ylabel="estimate ÷ exact distance",
            ylim=(-0.05, 2.5),
        )
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    settings.store.table("figure1", list(rows.values()), raw)
    settings.store.figure("figure1", render(figure))
