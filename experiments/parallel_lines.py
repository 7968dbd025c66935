"""Two parallel unit segments θ apart: only the Wasserstein distance tells how far apart they are."""

import numpy as np
import torch

from lightning_wgants.experiments.settings import Settings
from lightning_wgants.ot import wasserstein_distance
from lightning_wgants.pictures import render, subplots


def run(settings: Settings) -> None:
    heights = torch.linspace(0, 1, settings.pick(tiny=16, cpu=256, full=4096))
    line = torch.stack([torch.zeros_like(heights), heights], dim=1)
    rows = []
    for step in range(-10, 11):
        theta = torch.tensor(step / 10, requires_grad=True)
        moved = torch.stack([theta.expand_as(heights), heights], dim=1)
        distance = wasserstein_distance(line, moved)
        distance.backward()
        apart = float((moved != line).any(1).float().mean())  # the mass that the two do not share
        assert theta.grad is not None
        measured = {"Wasserstein": distance.item(), "its gradient": theta.grad.item()}
        rows.append({"θ": step / 10, **measured, "total variation": apart, "Jensen–Shannon": apart * np.log(2)})
    figure, (axes,) = subplots(size=(5.5, 4))
    for key in list(rows[0])[1:]:
        axes.plot(
            [row["θ"] for row in rows],
            [row[key] for row in rows],
            "-" if key == "Wasserstein" else ".",
            label=key,
        )
    axes.set(xlabel="θ")
    axes.legend()
    settings.store.table("parallel-lines", rows)
    settings.store.figure("parallel-lines", render(figure))
